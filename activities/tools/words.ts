// Finds a value in running text, where it must not be part of a longer one.

export const escapeRegExp = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&');

export function standingAlone(pattern: string): RegExp {
  const part = '[\\p{L}\\p{N}_]';
  return new RegExp(`(?<!${part}[-.@/+]?)${pattern}(?![-.@/+]?${part})`, 'u');
}

/** The ohm, kelvin and angstrom signs keep their case, which would turn them into letters that they only look like. */
export const lowerCase = (text: string): string => text.replace(/[^\u2126\u212a\u212b]+/g, (run) => run.toLowerCase());

/** 1500.5 is found in "1,500.50", and neither 500.5 nor 1 is. */
function numberPattern(whole: string, fraction: string | undefined): string {
  const grouped = whole.replace(/\B(?=(?:\d{3})+$)/g, ',?');
  const group = '\\d{3}(?!\\d)';
  return `(?<!\\d,(?=${group}))${grouped}${fraction ? `\\.${fraction}0*` : '(?:\\.0{1,2})?'}(?!,${group})`;
}

function patternOf(words: string): string {
  const code = words.replaceAll(' ', '');
  const [, whole, fraction] = /^(0|[1-9]\d{0,14})(?:\.(\d+))?$/.exec(words) ?? [];
  const forms = [
    whole && numberPattern(whole, fraction),
    /^[a-z\d]{8,}$/.test(code) && /\d/.test(code) && [...code].join('[^\\S\\n]?'),
  ].filter(Boolean);
  return forms.length > 0 ? `(?:${forms.join('|')})` : escapeRegExp(words).replace(/\s+/g, '\\s+');
}

/**
 * A test for the value as people type it: a long code such as an IBAN in groups, and a number with separators. The
 * text must have been through `lowerCase`.
 */
export function typedAs(value: string): (text: string) => boolean {
  const words = lowerCase(value.trim());
  if (words === '') return () => false;
  // No pattern is made of a long text, whose ends need no check either.
  if (words.length > 1_000) return (text) => text.includes(words);
  const pattern = standingAlone(patternOf(words));
  return (text) => pattern.test(text);
}
