import { randomUUID } from 'node:crypto';
import { isRecord } from '../contract/content.ts';
import { SteadyhandError } from '../contract/errors.ts';
import { checkId } from '../contract/input.ts';
import { looseName, PAUSE_LIMITS, type Pause, type PauseAct, type PauseScope } from '../contract/pauses.ts';
import { cut } from '../contract/sizes.ts';
import type { Approver } from '../contract/user.ts';
import { type Change, type Head, hashExactTenant, hashTenant, type StoredPause } from '../temporal/pauses/changes.ts';
import { type Register, readRegister, registerId, writeChange } from '../temporal/pauses/register.ts';
import { decodeFirst, encodeOne } from '../temporal/payloads.ts';
import type { TemporalAccess } from '../temporal/requests.ts';
import { checkOptions } from './options.ts';

interface Signed {
  operator: Approver;
  /** For other operators. Neither the model nor the user sees it. */
  reason?: string;
}

type Details = Signed & Pick<PauseScope, 'tenant'>;

const invalid = (message: string) => new SteadyhandError('invalid_argument', message);

/** A wildcard or a list would be stored, and would pause nothing. */
function checkName(what: 'tool' | 'agent', given: unknown): string | undefined {
  if (given === undefined) return undefined;
  const name = checkId(what, given);
  if (/^[a-z\d]+$/.test(looseName(name))) return name;
  throw invalid(`No ${what} can be named ${JSON.stringify(name)}. Give one name, with no wildcard, for each pause.`);
}

function checkScope(given: PauseScope): PauseScope {
  const tenant = given.tenant === undefined ? undefined : checkId('tenant', given.tenant);
  const scope = { tool: checkName('tool', given.tool), agent: checkName('agent', given.agent), tenant };
  if (scope.tool ?? scope.agent ?? scope.tenant) return scope;
  throw invalid('A pause must say what it stops. Give a tool, an agent or a tenant, or several of them.');
}

function checkSigned({ operator, reason }: Signed): Signed {
  if (!isRecord(operator)) throw invalid('operator is missing. Say who does this: operator: { id }.');
  if (reason !== undefined && typeof reason !== 'string') throw invalid('reason must be a string.');
  if (reason && Buffer.byteLength(JSON.stringify(reason)) - 2 > PAUSE_LIMITS.reasonBytes) {
    throw new SteadyhandError('too_large', `reason is over ${PAUSE_LIMITS.reasonBytes} bytes. Shorten it.`);
  }
  const tenant = operator.tenant == null ? undefined : checkId('operator.tenant', operator.tenant);
  return { operator: { id: checkId('operator.id', operator.id), tenant }, reason: reason?.trim() || undefined };
}

const find = ({ pauses }: Register, id: string) => pauses.find(({ added }) => added.head.id === id);

/** Stops calls by tool, agent or tenant, on every worker of this task queue. None of its methods needs a worker. */
export class Pauses {
  readonly #temporal: TemporalAccess;
  readonly #afterChange?: () => Promise<void>;

  /** @internal */
  constructor(temporal: TemporalAccess, afterChange?: () => Promise<void>) {
    this.#temporal = temporal;
    this.#afterChange = afterChange;
  }

  /** Resolves once the pause is stored. From 5 seconds later, no worker starts a call that matches all of its fields. */
  async add(options: PauseScope & Signed): Promise<Pause> {
    checkOptions('pauses.add()', options, ['tool', 'agent', 'tenant', 'operator', 'reason']);
    return this.#add(options, hashTenant);
  }

  /** @internal Holds for exactly the operator's tenant, or for all if they have none. */
  addInOwnTenant(options: Omit<PauseScope, 'tenant'> & Signed): Promise<Pause> {
    return this.#add({ ...options, tenant: options.operator.tenant }, hashExactTenant);
  }

  async #add(options: PauseScope & Signed, hash: (tenant: string) => string): Promise<Pause> {
    const { tool, agent, tenant } = checkScope(options);
    const details = { ...checkSigned(options), tenant };
    const register = await readRegister(this.#temporal);
    const tenantHash = tenant && hash(tenant);
    const head = { change: 'add', id: randomUUID(), tool, agent, tenantHash } as const;
    const added = find(await this.#write(head, details, register), head.id);
    if (added) return this.#decode(added);
    const fix = 'Lift some, or pause a whole agent in place of its tools or tenants.';
    throw new SteadyhandError('too_large', `${PAUSE_LIMITS.active} pauses are active, which is the limit. ${fix}`);
  }

  /** Lifting a pause again changes nothing, and gives it as it was first lifted. */
  async lift(id: string, options: Signed): Promise<Pause> {
    checkOptions('pauses.lift()', options, ['operator', 'reason']);
    const details = checkSigned(options);
    const pauseId = checkId("The pause's id", id).toLowerCase();
    const register = await readRegister(this.#temporal);
    const pause = this.#get(register, pauseId);
    if (pause.lifted) return this.#decode(pause);
    return this.#decode(this.#get(await this.#write({ change: 'lift', id: pauseId }, details, register), pauseId));
  }

  /** The active pauses, newest first. With `includeLifted`, those lifted lately follow them. */
  async *list(filter: { includeLifted?: boolean } = {}): AsyncGenerator<Pause> {
    checkOptions('pauses.list()', filter, ['includeLifted']);
    const { pauses } = await readRegister(this.#temporal);
    for (const pause of pauses.toReversed()) if (filter.includeLifted || !pause.lifted) yield await this.#decode(pause);
  }

  #get(register: Register, id: string): StoredPause {
    const pause = find(register, id);
    if (pause) return pause;
    const where = `on the task queue "${this.#temporal.settings.taskQueue}"`;
    throw new SteadyhandError(
      'not_found',
      `There is no pause ${JSON.stringify(cut(id, 60))} ${where}. \`steadyhand pauses list\` gives the ids.`,
    );
  }

  get #context() {
    const { namespace } = this.#temporal.settings;
    return { type: 'workflow', namespace, workflowId: registerId(this.#temporal) } as const;
  }

  async #write(head: Omit<Head, 'at'>, details: Details, register: Register): Promise<Register> {
    const change = {
      head: { ...head, at: new Date().toISOString() },
      details: await encodeOne(this.#temporal.client, details, this.#context),
    };
    const after = await writeChange(this.#temporal, change, register);
    await this.#afterChange?.();
    return after;
  }

  async #decodeAct({ head, details }: Change): Promise<PauseAct & Pick<PauseScope, 'tenant'>> {
    try {
      return { at: head.at, ...(await decodeFirst<Details>(this.#temporal.client, [details], this.#context)) };
    } catch (error) {
      // Without a tenant, the pause would look wider than it is.
      const tenant = head.tenantHash && '(unreadable)';
      return { at: head.at, ...(tenant && { tenant }), unreadable: (error as Error).message };
    }
  }

  async #decode({ added, lifted }: StoredPause): Promise<Pause> {
    const { id, tool, agent } = added.head;
    const pause = { id, ...(tool && { tool }), ...(agent && { agent }), ...(await this.#decodeAct(added)) };
    return lifted ? { ...pause, lifted: await this.#decodeAct(lifted) } : pause;
  }
}
