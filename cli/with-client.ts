import type { Client, ClientOptions } from '../client/connect.ts';
import { type GlobalOptions, temporalOptions } from './options.ts';

/** Connects as the global options say, and closes the client when the work ends. */
export async function withClient<T>(
  options: GlobalOptions & Pick<ClientOptions, 'record'>,
  work: (client: Client) => Promise<T>,
): Promise<T> {
  const { connect } = await import('../client/connect.ts');
  const client = await connect({ temporal: temporalOptions(options), record: options.record });
  try {
    return await work(client);
  } finally {
    await client.close();
  }
}
