import { createHmac } from 'node:crypto';
import { Checks } from './checks.ts';
import type { Notifier } from './config.ts';

export interface WebhookOptions {
  url: string;
  /** At least 16 characters. One that starts with `whsec_` is read as base64, as Standard Webhooks has it. */
  secret: string;
}

/** The libraries of Standard Webhooks decode every secret as base64, so they reject signatures by any other key. */
function signingKey(secret: string): Buffer {
  const encoded = /^whsec_(.*)$/s.exec(secret)?.[1];
  if (encoded === undefined) {
    process.emitWarning(
      'The webhook secret does not start with "whsec_", so its raw bytes sign the notices, and a Standard Webhooks ' +
        'library that is given the same secret rejects them. Give the receiver "whsec_" followed by the base64 of the ' +
        'secret, or use a secret that starts with "whsec_" on both sides.',
      'SteadyhandWarning',
    );
    return Buffer.from(secret);
  }
  if (!/^[A-Za-z\d+/]+={0,2}$/.test(encoded)) {
    process.emitWarning(
      'The webhook secret is not base64 after "whsec_", so receivers may reject the signatures. Make one from ' +
        '"whsec_" and the output of `openssl rand -base64 32`.',
      'SteadyhandWarning',
    );
  }
  return Buffer.from(encoded, 'base64');
}

/** Posts each notice as JSON, signed as the Standard Webhooks specification describes. */
export function webhookNotifier(options: WebhookOptions): Notifier {
  const checks = new Checks('The webhook notifier');
  checks.keys(options, ['url', 'secret']);
  const url = URL.parse(String(options.url).trim());
  if (!url || !/^https?:$/.test(url.protocol)) return checks.fail('has an invalid url. Give an http or https URL.');
  const secret = options.secret?.trim();
  if (!secret || secret.length < 16) checks.fail('needs a secret of at least 16 characters.');
  const key = signingKey(secret);

  return async (notice, { signal }) => {
    const body = JSON.stringify(notice);
    // A notice's id holds the conversation's, which the application chose and which may not be fit for a header.
    const id = `msg_${Buffer.from(notice.id).toString('base64url')}`;
    const timestamp = String(Math.floor(Date.now() / 1000));
    const signature = createHmac('sha256', key).update(`${id}.${timestamp}.${body}`).digest('base64');
    const response = await fetch(url, {
      method: 'POST',
      headers: {
        'content-type': 'application/json',
        'webhook-id': id,
        'webhook-timestamp': timestamp,
        'webhook-signature': `v1,${signature}`,
      },
      body,
      signal,
      redirect: 'error',
    });
    await response.body?.cancel();
    if (!response.ok) throw new Error(`The webhook answered ${response.status}.`);
  };
}
