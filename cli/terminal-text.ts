/** Control characters can move the cursor or rewrite the screen, and bidi marks can reorder what an approver reads. */
const UNSAFE = /(?![\n\t])[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** Shows unsafe characters as `\u001b`. That is also their JSON spelling, so JSON keeps its value. */
export const terminalText = (text: string): string => text.replaceAll('\r\n', '\n').replace(UNSAFE, escaped);

/** For a value inside a line, where a line break could forge the next field or row. */
export const terminalLine = (text: string): string => terminalText(text).replace(/[\n\t]/g, escaped);

/** For a value in a command that the reader is meant to paste. */
export const shellWord = (text: string): string =>
  /^\w[\w.:/~@-]*$/.test(text) ? text : `'${terminalLine(text).replaceAll("'", `'\\''`)}'`;

/** Only the label starts at the margin, so no line of the text can pass for another speaker's. */
export const indented = (label: string, text: string): string =>
  `${label}${terminalText(text).replaceAll('\n', `\n${' '.repeat(label.length)}`)}`;
