import { SignJWT } from 'jose';
import { type Config, type ToolContext, ToolError, type User } from 'steadyhand';
import type { Scope } from './records.ts';

const EXTRA_SCOPE: Record<string, Scope> = { send_transfer: 'pay', block_card: 'cards' };

function setting(name: 'BANK_URL' | 'BANK_SECRET'): string {
  const value = process.env[name]?.trim();
  if (!value) throw new Error(`${name} is not set. Start backend/serve.ts and export the settings that it prints.`);
  return value;
}

/** A token for one customer, one tool's needs and one minute. It is made on the worker and never stored. */
export async function credentialsFor(
  bank: { BANK_URL: string; BANK_SECRET: string },
  { user, tool }: { user: User; tool: string },
) {
  const token = await new SignJWT({ scope: `read ${EXTRA_SCOPE[tool] ?? ''}`.trim() })
    .setProtectedHeader({ alg: 'HS256' })
    .setSubject(user.id)
    .setExpirationTime('1 minute')
    .sign(Buffer.from(bank.BANK_SECRET));
  return { url: bank.BANK_URL, token };
}

export const credentials: Config['credentials'] = async (request) =>
  credentialsFor({ BANK_URL: setting('BANK_URL'), BANK_SECRET: setting('BANK_SECRET') }, request);

/** Asks the bank about the conversation's own user. With a body it is a POST. */
export async function askBank<Reply>(context: ToolContext, path: string, body?: object): Promise<Reply> {
  const { url, token } = await context.credentials();
  const response = await fetch(`${url}/customers/${encodeURIComponent(context.user.id)}${path}`, {
    method: body ? 'POST' : 'GET',
    headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
    body: body && JSON.stringify(body),
    signal: context.signal,
  });
  if (response.ok) return (await response.json()) as Reply;
  // A ToolError promises that nothing changed. This bank promises that for a 4xx, and for nothing else.
  if (response.status < 500) throw new ToolError(`The bank refused, and nothing changed: ${await response.text()}`);
  throw new Error(`The bank answered ${response.status}.`);
}
