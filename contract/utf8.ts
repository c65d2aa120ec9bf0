/** Decodes bytes that a user supplied, less any byte order mark. Other encodings are refused, never guessed. */
export function decodeUtf8(bytes: Uint8Array | ArrayBuffer): string {
  const problem = 'It is not UTF-8 text. Save it as UTF-8.';
  let text: string;
  try {
    text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch (cause) {
    throw new Error(problem, { cause });
  }
  // UTF-16 without a byte order mark decodes, with a NUL beside each letter.
  if (text.includes('\0')) throw new Error(problem);
  return text;
}
