// Every request of a trial passes here, so the cap and outages are judged on what the API itself said.
import type Anthropic from '@anthropic-ai/sdk';
import type { ApplicationFailure } from '@temporalio/common';
import type { ModelClient, ModelClients } from '../../activities/host.ts';
import { rejectionFrom } from '../../activities/model/errors.ts';
import { scrubberFor } from '../../activities/model/stream.ts';
import { usageOf } from '../../activities/model/usage.ts';
import type { User } from '../../contract/user.ts';
import type { AgentWithModel, LoadedAgent } from '../../definitions/catalog.ts';
import { TrialEnd } from './outcome.ts';

/** An agent's own retries go on for an hour. Four requests leave its fallback model one try. */
const FAULTS_IN_A_ROW = 4;

/** Null once a model had no known price. */
export const addDollars = (a: number | null, b: number | null): number | null =>
  a === null || b === null ? null : a + b;

/** What a whole run has spent. */
export class Purse {
  dollars: number | null = 0;
  readonly #cap: number | undefined;

  constructor(cap?: number) {
    this.#cap = cap;
  }

  /** Why no further request may be made. */
  get refusal(): string | undefined {
    if (this.#cap === undefined) return undefined;
    if (this.dollars === null)
      return "A model has no known price, so the cap cannot hold. Add it to the agent's prices.";
    return this.dollars >= this.#cap ? `The cap of $${this.#cap} was reached.` : undefined;
  }
}

/** Gives nothing if the request itself was at fault, which counts against the agent. */
function faultOf(error: unknown, client: ModelClient): { reason: string; end: TrialEnd } | undefined {
  try {
    const { kind, reason, detail } = rejectionFrom(error, (text) => scrubberFor(client).text(text));
    if (kind !== 'fatal' && kind !== 'no_access') return undefined;
    return { reason, end: new TrialEnd('outage', `The API refused: ${detail}`, { endsRun: true }) };
  } catch (transient) {
    const { type, message } = transient as ApplicationFailure;
    return { reason: String(type), end: new TrialEnd('outage', `The API was unavailable: ${message}`) };
  }
}

interface MeterOptions {
  clients: ModelClients;
  /** Whose prices apply. */
  agent: LoadedAgent;
  purse: Purse;
  stop(end: TrialEnd): void;
}

export class ModelMeter {
  dollars: number | null = 0;
  /** The API's faults, by the reason that a turn gives if one of them ends it. */
  readonly faults = new Map<string, TrialEnd>();
  /** The fault of the latest request, until one succeeds. */
  pendingFault: TrialEnd | undefined;
  #faultsInARow = 0;
  readonly #options: MeterOptions;

  constructor(options: MeterOptions) {
    this.#options = options;
  }

  async clientFor(user: User): Promise<ModelClient | undefined> {
    const { clients } = this.#options;
    const client = typeof clients === 'function' ? await clients(user) : clients;
    if (!client?.beta) return undefined;
    const stream = (...request: Parameters<ModelClient['beta']['messages']['stream']>) => this.#stream(client, request);
    // The worker also reads the client's key and region.
    return new Proxy(client, {
      get: (_, name) => (name === 'beta' ? { messages: { stream } } : Reflect.get(client, name)),
    });
  }

  #stream(client: ModelClient, [body, options]: Parameters<ModelClient['beta']['messages']['stream']>) {
    const { agent, purse, stop } = this.#options;
    if (purse.refusal) {
      const end = new TrialEnd('stopped', purse.refusal, { endsRun: true });
      stop(end);
      throw end;
    }
    const events = client.beta.messages.stream(body, options);
    const billing = { agent: agent as AgentWithModel, model: body.model, region: Reflect.get(client, 'region') };
    let soFar: Anthropic.Beta.BetaMessage | undefined;
    events.on('streamEvent', (_, snapshot) => {
      soFar = snapshot;
    });
    events.on('finalMessage', () => {
      [this.pendingFault, this.#faultsInARow] = [undefined, 0];
    });
    events.on('error', (error) => this.#noteError(error, client));
    events.on('end', () => {
      const dollars = soFar ? usageOf(soFar, billing).dollars : 0;
      for (const account of [this, purse]) account.dollars = addDollars(account.dollars, dollars);
    });
    return events;
  }

  #noteError(error: unknown, client: ModelClient): void {
    const fault = faultOf(error, client);
    if (!fault) return;
    this.faults.set(fault.reason, fault.end);
    this.pendingFault = fault.end;
    if (++this.#faultsInARow >= FAULTS_IN_A_ROW) this.#options.stop(fault.end);
  }
}
