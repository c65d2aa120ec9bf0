/** Controls, direction marks, tag characters and the like: a model reads them, and a reviewer would not see them. */
const UNSEEN = /(?!\n)[\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

const escaped = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** Spells such characters as JSON escapes. The result is safe in a terminal, and JSON keeps its meaning. */
export const escapeInvisible = (text: string): string =>
  text.replace(UNSEEN, (found) => found.split('').map(escaped).join(''));
