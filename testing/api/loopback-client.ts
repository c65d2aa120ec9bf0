import Anthropic, { type ClientOptions } from '@anthropic-ai/sdk';

/**
 * The real SDK, built out of sight of ANTHROPIC_* variables. No option turns off ANTHROPIC_CUSTOM_HEADERS, which may
 * hold a real credential. The client is a subclass so that `withOptions`, which builds a new client, is covered too.
 */
export class LoopbackClient extends Anthropic {
  constructor(options: ClientOptions) {
    const hidden = Object.entries(process.env).filter(([name]) => name.startsWith('ANTHROPIC_'));
    for (const [name] of hidden) delete process.env[name];
    try {
      super(options);
    } finally {
      Object.assign(process.env, Object.fromEntries(hidden));
    }
  }
}
