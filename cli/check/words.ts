/** The words of a name in any spelling: `customerIDs`, `CUSTOMER_IDS` and `customer-ids` give the same. */
export const wordsOf = (name: string): string[] =>
  (name.match(/[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+/g) ?? []).map((word) => word.toLowerCase());

export const wordSet = (words: string): ReadonlySet<string> => new Set(words.trim().split(/\s+/));

export const sentencesOf = (text: string): string[] => text.trim().split(/(?<=[.!?])\s+(?=\p{Lu})|\s*\n\s*\n\s*/u);

export const READ_VERBS = wordSet(`
  get fetch read show view retrieve lookup look list search find query check count describe preview quote estimate
  calculate validate verify can is has explain summarize summarise compare`);

export const WRITE_VERBS = wordSet(`
  delete remove erase destroy drop purge wipe truncate cancel refund transfer pay charge withdraw deposit send wire
  create add insert update edit modify change set reset write overwrite save upload move rename book reschedule buy
  sell purchase close terminate revoke grant disable deactivate suspend freeze unfreeze block unblock approve reject
  submit publish deploy archive assign kill void unsubscribe`);
