import { isRecord } from '../../contract/content.ts';
import { CODES, type Finding } from './finding.ts';

interface DefinitionWithWaivers {
  kind: 'tool' | 'agent';
  name: string;
  waive?: unknown;
}

export function waiverFor({ waive }: DefinitionWithWaivers, code: string): string | undefined {
  const reason = isRecord(waive) ? waive[code] : undefined;
  return (typeof reason === 'string' && reason.trim()) || undefined;
}

/** `raised` holds the codes that came up for the definition. Without it, no waiver is called stale. */
export function waiverFindings(definition: DefinitionWithWaivers, raised: ReadonlySet<string> | undefined): Finding[] {
  const { kind, name, waive = {} } = definition;
  const [tool, subject] = kind === 'tool' ? [name, 'It'] : [null, `Agent "${name}"`];
  const invalid = (problem: string, fix: string): Finding[] => [
    { code: 'invalid-waiver', severity: 'error', tool, reason: `${subject} ${problem}.`, fix },
  ];
  if (!isRecord(waive))
    return invalid('has a waive that is not an object', 'Write waive: { "the-code": "The reason." }.');
  return Object.keys(waive).flatMap((code) => {
    const waives = `waives ${JSON.stringify(code)}`;
    if (!Object.hasOwn(CODES, code)) {
      return invalid(
        `${waives}, which is not a code that can be waived`,
        `Use one of: ${Object.keys(CODES).join(', ')}.`,
      );
    }
    if (!waiverFor(definition, code))
      return invalid(`${waives} without a reason`, 'Say why the finding is acceptable here.');
    if (!raised || raised.has(code)) return [];
    const reason = `${subject} ${waives}, but has no such finding.`;
    return [
      {
        code: 'stale-waiver',
        severity: 'warning',
        tool,
        reason,
        fix: 'Remove the waiver, or it will hide the next one.',
      },
    ];
  });
}
