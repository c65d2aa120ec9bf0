import { type ToolContext, ToolError } from 'steadyhand';

async function request<Reply>(path: string, init: RequestInit): Promise<Reply> {
  const url = process.env.CLINIC_URL?.trim();
  if (!url) {
    const cause = new Error('CLINIC_URL is not set. Start backend/serve.ts and export the settings that it prints.');
    throw new ToolError('The booking system is not connected. Tell the patient to phone the clinic.', { cause });
  }
  const response = await fetch(url + path, init);
  if (response.ok) return (await response.json()) as Reply;
  // A ToolError promises that nothing changed. This clinic promises that for a 4xx, and for nothing else.
  if (response.status < 500) throw new ToolError(`The clinic refused, and nothing changed: ${await response.text()}`);
  throw new Error(`The clinic answered ${response.status}.`);
}

/** Asks for what anyone may know. */
export const askClinic = <Reply>({ signal }: ToolContext, path: string): Promise<Reply> => request(path, { signal });

/** Asks with the patient's own sign-in token, so the worker holds no key to anyone's records. With a body it is a POST. */
export async function askAsPatient<Reply>(context: ToolContext, path: string, body?: object): Promise<Reply> {
  return request(`/patients/${encodeURIComponent(context.user.id)}${path}`, {
    method: body ? 'POST' : 'GET',
    headers: {
      authorization: `Bearer ${await context.token()}`,
      'content-type': 'application/json',
      'idempotency-key': context.idempotencyKey,
    },
    body: body && JSON.stringify(body),
    signal: context.signal,
  });
}
