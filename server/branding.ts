import { isRecord } from '../contract/content.ts';
import type { Checks } from './option-checks.ts';

/** How the pages look and what they call things. */
export interface Branding {
  /** The product's name. Default: Steadyhand. */
  name?: string;
  /** Such as `#0a5ad4`. It is made darker or lighter as far as text in it needs to be legible. */
  color?: string;
  /** What a new chat opens with. Default: "How can we help?" */
  greeting?: string;
  /** By tool's name. Default: `send_payment` reads "Send payment". */
  toolLabels?: Record<string, string>;
  /** What customers read for the holders of a role, in mid-sentence. Default: "our team". */
  roleLabels?: Record<string, string>;
}

const MAX_CHARACTERS = 200;

export function checkBranding(branding: Branding, checks: Checks): Branding {
  checks.keys(branding, ['name', 'color', 'greeting', 'toolLabels', 'roleLabels'], 'branding');
  function words(option: string, given: unknown): string {
    const text = typeof given === 'string' ? given.trim() : '';
    if (text !== '' && text.length <= MAX_CHARACTERS) return text;
    return checks.fail(`has an invalid branding.${option}. Give text of 1 to ${MAX_CHARACTERS} characters.`);
  }
  function labels(option: string, given: unknown): Record<string, string> {
    if (!isRecord(given)) return checks.fail(`has an invalid branding.${option}. Write it like { name: "Label" }.`);
    return Object.fromEntries(
      Object.entries(given).map(([name, label]) => [name.trim(), words(`${option}.${name}`, label)]),
    );
  }
  function hex(option: string, given: unknown): string {
    const digits = /^#?([\da-f]{3}|[\da-f]{6})$/i.exec(String(given).trim())?.[1]?.toLowerCase();
    if (!digits) return checks.fail(`has an invalid branding.${option}. Write it in hex, like "#0a5ad4".`);
    return `#${digits.length === 3 ? digits.replace(/./g, '$&$&') : digits}`;
  }
  const optional = <T>(option: keyof Branding, check: (option: string, given: unknown) => T) =>
    branding[option] === undefined ? undefined : check(option, branding[option]);
  return {
    name: optional('name', words),
    color: optional('color', hex),
    greeting: optional('greeting', words),
    toolLabels: optional('toolLabels', labels),
    roleLabels: optional('roleLabels', labels),
  };
}
