/** What refused a call, a message or an answer, or replaced an approval. `name` is the budget's, guard's or pause's. */
export interface PolicyRule {
  kind: 'budget' | 'terms' | 'order' | 'untrusted' | 'sources' | 'guard' | 'pause';
  name?: string;
}

/** Whether an approver may change a call's arguments: all of them, none, or those at these paths. */
export type Editable = boolean | string[];

/** Where an argument's value was first seen in the conversation. */
export interface Origin {
  path: string;
  /**
   * - `user`: the words that the user typed.
   * - `tool`: any field of what `tool` returned.
   * - `untrusted`: what the untrusted `tool` returned or, with no `tool`, a text document that the user attached.
   * - `nowhere`: the model worked it out, made it up, or read it in an image or PDF.
   */
  from: 'user' | 'tool' | 'untrusted' | 'nowhere';
  tool?: string;
}

const MAX_UNTRUSTED_NAMES = 20;

/** Joins lists of the untrusted tools that have been read. Nothing is returned while there are none. */
export function joinUntrusted(...lists: (readonly string[] | undefined)[]): string[] | undefined {
  const names = [...new Set(lists.flatMap((list) => list ?? []))];
  return names.length > 0 ? names.slice(0, MAX_UNTRUSTED_NAMES) : undefined;
}
