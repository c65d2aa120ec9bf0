import { isRecord } from './content.ts';
import { tag } from './tags.ts';

/** What people know a conversation by. The model reads none of it. */
export interface Description {
  title?: string;
  labels?: Record<string, string>;
}

/** The `description` signal. What is left out stays, `null` removes, and `labels` replaces all of them. */
export interface DescriptionChange {
  title?: string | null;
  labels?: Record<string, string> | null;
}

/** In UTF-16 units, as `length` counts. */
export const DESCRIPTION = { title: 200, labels: 16, name: 64, value: 200 } as const;

/** The key of the memo that holds it, which a list reads without a query. */
export const DESCRIPTION_MEMO = 'steadyhandDescription';

const LABEL_NAME = new RegExp(`^[\\p{L}\\p{N}][\\p{L}\\p{M}\\p{N}_./-]{0,${DESCRIPTION.name - 1}}$`, 'u');

const oneLine = (text: string): string =>
  text
    .replace(/\p{Cs}/gu, '\ufffd')
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim();

type Read<T> = { value: T } | { problem: string };

/** Names are lower-cased, and values keep their case. The names come back sorted. */
export function readLabels(given: unknown): Read<Record<string, string>> {
  if (!isRecord(given) || Object.prototype.toString.call(given) !== '[object Object]') {
    return { problem: 'labels must be an object of strings, such as { channel: "web" }.' };
  }
  const pairs = Object.entries(given).filter(([, value]) => value !== undefined);
  if (pairs.length > DESCRIPTION.labels) return { problem: `There may be ${DESCRIPTION.labels} labels. Use fewer.` };
  const labels = new Map<string, string>();
  for (const [typed, text] of pairs) {
    const [name, value] = [typed.trim().toLowerCase(), typeof text === 'string' ? oneLine(text) : ''];
    const label = `The label ${JSON.stringify(typed.slice(0, DESCRIPTION.name))}`;
    if (!LABEL_NAME.test(name)) {
      const rule = `up to ${DESCRIPTION.name} letters, digits and _ . / -, beginning with a letter or digit`;
      return { problem: `${label} needs a name of ${rule}.` };
    }
    if (labels.has(name)) return { problem: `${label} is given twice, as names ignore case. Remove one.` };
    if (value === '' || value.length > DESCRIPTION.value) {
      return { problem: `${label} needs a string of 1 to ${DESCRIPTION.value} characters.` };
    }
    labels.set(name, value);
  }
  return { value: Object.fromEntries([...labels].sort(([one], [other]) => (one < other ? -1 : 1))) };
}

/** Takes any value, because the signal may be typed by hand. */
export function readChange(given: unknown): Read<DescriptionChange> {
  if (!isRecord(given)) return { problem: 'Give { title, labels }, or one of them.' };
  const title = typeof given.title === 'string' ? oneLine(given.title) : given.title;
  if (title != null && (typeof title !== 'string' || title.length > DESCRIPTION.title)) {
    return { problem: `title must be a string of at most ${DESCRIPTION.title} characters.` };
  }
  const labels = given.labels == null ? { value: given.labels } : readLabels(given.labels);
  return 'problem' in labels ? labels : { value: { title, labels: labels.value } };
}

export function changed(before: Description | undefined, change: DescriptionChange): Description {
  const { title = before?.title, labels = before?.labels } = change;
  return { ...(title && { title }), ...(labels && Object.keys(labels).length > 0 && { labels }) };
}

export const sameDescription = (one: Description = {}, other: Description = {}): boolean =>
  JSON.stringify([one.title, one.labels]) === JSON.stringify([other.title, other.labels]);

/**
 * Values of `SteadyhandWaitingFor`, the only list among the search attributes. A namespace that was set up for
 * release 1 has no other, and on Temporal Cloud a worker could not add one.
 */
export const labelTags = (labels: Record<string, string> = {}): string[] =>
  Object.entries(labels).map((label) => `label:${tag(JSON.stringify(label))}`);
