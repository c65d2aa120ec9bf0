import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { bind } from '../bind.ts';

/** Holds the HTTP API's port across reloads, and passes each connection to the process that runs the config now. */
export interface Relay {
  url: string;
  forwardTo(port: number): void;
  close(): void;
}

const HOST = '127.0.0.1';

export async function startRelay(port: number): Promise<Relay> {
  let target: number | undefined;
  const server = createServer({ noDelay: true, allowHalfOpen: true }, (socket) => {
    if (target === undefined) return void socket.destroy();
    const upstream = connect({ host: HOST, port: target, noDelay: true, allowHalfOpen: true });
    // When either side breaks, the pipeline destroys the other, and a page connects again.
    pipeline(socket, upstream, socket, () => undefined);
  });
  return {
    url: await bind(server, { host: HOST, port, flag: '--http-port' }),
    forwardTo(next) {
      target = next;
    },
    close: () => void server.close(),
  };
}
