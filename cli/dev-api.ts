import { connect } from '../client/connect.ts';
import type { TemporalOptions } from '../connection/settings.ts';
import { createServer } from '../server/app.ts';
import { type Listening, listen, localOnly } from './listen.ts';
import type { LoadedConfig } from './load-config.ts';

interface DevApiOptions {
  port: number;
  temporal: TemporalOptions & { namespace: string };
  uiUrl?: string;
}

/** The HTTP API of `steadyhand dev`, for this machine alone. */
export async function startDevApi(loaded: LoadedConfig, { port, temporal, uiUrl }: DevApiOptions): Promise<Listening> {
  const client = await connect({ temporal });
  try {
    const app = createServer({
      client,
      agents: loaded.config.agents,
      authenticate: loaded.authenticate ?? (() => null),
      // `localOnly` has by then refused every page that is not on localhost.
      cors: { origins: ['*'] },
      temporalUiUrl: uiUrl && `${uiUrl}/namespaces/${encodeURIComponent(temporal.namespace)}/workflows/`,
    });
    const { url, close } = await listen(localOnly(app.fetch), { host: '127.0.0.1', port, flag: '--http-port' });
    // Closing the client first ends the event streams.
    return { url, close: () => client.close().then(close) };
  } catch (error) {
    await client.close();
    throw error;
  }
}
