import { diffChars } from 'diff';

const PREFIX = 'STEADYHAND';
const ENCRYPTION = 'STEADYHAND_ENCRYPTION_KEYS';

/** Every variable of Steadyhand's own. */
export const OWN_VARIABLES = [
  ...['ENCRYPTION_KEYS', 'TOKEN_KEYS', 'WORKFLOW_BUNDLE', 'TEMPORAL_CLI', 'DEBUG', 'PUBLIC_URL', 'SESSION_SECRET'],
  ...['JWT_ISSUER', 'JWT_AUDIENCE', 'JWT_AUDIENCE_CLAIM', 'JWT_SECRET', 'JWKS_URL'],
  ...['JWT_ID_CLAIM', 'JWT_ROLES_CLAIM', 'JWT_TENANT_CLAIM'],
  ...['OIDC_ISSUER', 'OIDC_CLIENT_ID', 'OIDC_CLIENT_SECRET', 'OIDC_SCOPE'],
  ...['TEST_ADDRESS', 'TEST_CHROMIUM', 'TEST_POSTGRES', 'LIVE_MODEL', 'RECORD_URL'],
].map((name) => `${PREFIX}_${name}`);

const KNOWN = [
  ...OWN_VARIABLES,
  ...['TEMPORAL_ADDRESS', 'TEMPORAL_NAMESPACE', 'TEMPORAL_TASK_QUEUE', 'TEMPORAL_API_KEY', 'ANTHROPIC_API_KEY'],
];

/** Kubernetes sets these in every pod, for a service whose name starts with "steadyhand". */
const SERVICE_LINK = /_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT(_\d+_\w+)?)$/;

/** Text that starts like an entry of a key list. */
export const KEY_ENTRY = /^\W*[\w.-]+\s*:\s*[\w+/-]{43}=?(?![\w+/-])/;

const letters = (name: string): string => name.toUpperCase().replace(/[^A-Z\d]/g, '');

const isNear = (a: string, b: string): boolean =>
  Math.abs(a.length - b.length) <= 3 && diffChars(a, b, { maxEditLength: 3 }) !== undefined;

function intendedName(name: string, value: string): string | undefined {
  const typed = letters(name);
  const isForKeys = typed.includes('CRYPT') && (typed.startsWith('STEADY') || KEY_ENTRY.test(value));
  return (
    KNOWN.find((known) => typed === letters(known)) ??
    KNOWN.find((known) => isNear(typed, letters(known))) ??
    // Node's own --env-file keeps a shell's `set` or `$env:` as part of the name.
    OWN_VARIABLES.find((known) => typed.endsWith(letters(known))) ??
    (isForKeys ? ENCRYPTION : undefined)
  );
}

/** A sentence for each variable that looks like one of ours and is not. Values are never shown. */
export function misnamedVariables(env: NodeJS.ProcessEnv = process.env): string[] {
  return Object.entries(env).flatMap(([name, value = '']) => {
    if (KNOWN.includes(name) || SERVICE_LINK.test(name)) return [];
    const meant = intendedName(name, value);
    const isSet = meant !== undefined && !!env[meant]?.trim();
    // On Windows, names are the same in any case.
    if (meant === name.toUpperCase() && env[meant] === value) return [];
    if (!letters(name).startsWith(PREFIX) && (!meant || isSet)) return [];
    const effect = meant === ENCRYPTION && !isSet ? ', so it encrypts nothing' : '';
    const fix = meant ? `Did you mean ${meant}?` : 'Correct its name, or give it a prefix of your own.';
    return `Steadyhand does not read the variable ${JSON.stringify(name)}${effect}. ${fix}`;
  });
}

const reported = new Set<string>();

/** Warns once in a process for each misnamed variable. A refusal would stop programs that work. */
export function warnOfMisnamedVariables(
  warn = (message: string) => process.emitWarning(message, 'SteadyhandWarning'),
): void {
  for (const message of misnamedVariables()) {
    if (!reported.has(message)) warn(message);
    reported.add(message);
  }
}
