import { once } from 'node:events';
import type { AddressInfo, Server } from 'node:net';
import { SteadyhandError } from '../contract/errors.ts';
import { messageOf } from './failure.ts';

export interface Where {
  host: string;
  port: number;
  /** The flag that chooses the port. */
  flag: string;
}

/** Returns the server's URL. */
export async function bind(server: Server, { host, port, flag }: Where): Promise<string> {
  await once(server.listen(port, host), 'listening').catch((cause: unknown) => {
    const message = `The HTTP API cannot listen on ${host}:${port} (${messageOf(cause)}). Choose another ${flag}.`;
    throw new SteadyhandError('invalid_settings', message, { cause });
  });
  return `http://${host.includes(':') ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
}
