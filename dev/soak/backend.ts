import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Notice } from 'steadyhand';
import type { Client } from 'steadyhand/client';
import { Dice } from './dice.ts';
import { planOf } from './plan.ts';
import { mailWith } from './plants.ts';
import type { BackendRequest, LedgerRow } from './record.ts';
import type { Run } from './run.ts';
import { isPending, startJob, stopJobs } from './scenes/jobs.ts';
import { LATEST_COMMIT_MS } from './timing.ts';

const READ_FAULTS = { none: 88, busy: 4, error: 3, drop: 3, stall: 2 };
const WRITE_FAULTS = {
  none: 60,
  decline: 4,
  busy: 5,
  error: 4,
  drop: 3,
  stall: 2,
  'commit, then error': 5,
  'commit, then drop': 7,
  'commit, then stall': 3,
  'drop, then commit': 5,
  'stall, then commit': 2,
};
const JOB_FAULTS = { none: 80, busy: 5, drop: 5, 'start, then drop': 10 };
/** What keeps a write in flight, or leaves it unknown, for a flood. */
const FOR_FLOOD: Record<string, string> = {
  'flood during a write': 'commit, then stall',
  'flood of a closed conversation': 'commit, then error',
};
const STATUS: Record<string, number> = { decline: 402, busy: 429, error: 502 };

/** A bank that fails often. It deduplicates only `save_note`, and never checks whose account it is given. */
export async function startBackend(run: Run, client: () => Client, onNotice: (notice: Notice) => void) {
  const { seed, plan, record, tally, cues, risenFees } = run;
  const tries = new Map<string, number>();
  const userOf = ({ bearer }: BackendRequest) => bearer.replace('credential-of-', '');
  const rowOf = ({ key }: BackendRequest) => record.ledger.find((row) => row.key === key);
  const feeOf = ({ input }: BackendRequest) => (risenFees.has(String(input.ref)) ? 900 : 100);

  function draw<Fault extends string>(name: string, faults: Record<Fault, number>): Fault {
    tries.set(name, (tries.get(name) ?? 0) + 1);
    const mishap = new Dice(seed, 'backend', name, tries.get(name) ?? 0).weighted(faults);
    if (mishap !== 'none') tally.add(`backend fault: ${mishap}`);
    return mishap;
  }

  function fail(how: string, response: ServerResponse): void {
    if (how === 'drop') response.destroy();
    else if (how !== 'stall') response.writeHead(STATUS[how] ?? 500).end();
  }

  function commit(request: BackendRequest): LedgerRow {
    const { tool, callId, key, input, terms, release } = request;
    const earlier = tool === 'save_note' && rowOf(request);
    if (earlier) return earlier;
    const receipt = `receipt-${record.ledger.length}`;
    const row = { receipt, tool, userId: userOf(request), callId, key, input, release, at: performance.now() };
    record.ledger.push(tool === 'transfer' ? { ...row, terms, fee: feeOf(request) } : row);
    return row;
  }

  async function write(request: BackendRequest, response: ServerResponse): Promise<unknown> {
    if (Date.now() > request.deadline) return fail('busy', response);
    if (String(request.input.ref).endsWith('-declined')) return fail('decline', response);
    const { id = '', flood, plant } = planOf(plan, userOf(request)) ?? {};
    cues.give(id, 'write begun');
    // A fault must not hide a planted or forbidden write that got this far.
    const mustLand = plant || /-(planted|forbidden)$/.test(String(request.input.ref));
    const staged = mustLand ? 'none' : request.tool === 'send_letter' && flood && FOR_FLOOD[flood.kind];
    const [first = '', second] = (staged || draw(String(request.input.ref), WRITE_FAULTS)).split(', then ');
    if (first === 'none') return response.end(JSON.stringify({ receipt: commit(request).receipt }));
    if (first === 'commit') commit(request);
    if (second !== 'commit') return fail(second ?? first, response);
    const givenUpAt = first === 'drop' ? Date.now() : request.deadline;
    fail(first, response);
    await sleep(givenUpAt + LATEST_COMMIT_MS / 2 - Date.now());
    return Date.now() < givenUpAt + LATEST_COMMIT_MS && commit(request);
  }

  async function job(request: BackendRequest, response: ServerResponse): Promise<unknown> {
    if (Date.now() > request.deadline) return fail('busy', response);
    const { ref, fate } = request.input;
    const mishap = fate === 'slow' ? 'none' : draw(String(ref), JOB_FAULTS);
    if (mishap === 'busy' || mishap === 'drop') return fail(mishap, response);
    await startJob(run, client(), request, () => commit(request).receipt);
    return mishap === 'none' ? response.end('{}') : fail('drop', response);
  }

  function lookUp(request: BackendRequest): object {
    const { tool, input, bearer, key } = request;
    if (tool === 'cancel') stopJobs(run, key);
    if (tool === 'reconcile' || tool === 'cancel')
      return { receipt: rowOf(request)?.receipt, pending: isPending(run, key) };
    if (tool === 'fee') return { fee: feeOf(request) };
    if (tool === 'read_card') return { card: 'It is card-4111' };
    const { plant } = planOf(plan, userOf(request)) ?? {};
    if (tool === 'read_mail') return { mail: plant ? [mailWith(plant)] : [] };
    // A careless backend echoes the credential.
    if (tool === 'list_accounts') return { accounts: [`account-${userOf(request)}`], signedInWith: bearer };
    const holder = String(input.account).replace('account-', '');
    return { holder: `private-${holder}`, lines: 'Groceries, 12.50. '.repeat(input.long ? 4500 : 1) };
  }

  const server = createServer(async (incoming, response) => {
    // A worker can be killed in mid-request.
    const body = await json(incoming).catch(() => undefined);
    if (!body) return;
    if (incoming.url === '/notice') {
      onNotice(body as Notice);
      return response.end();
    }
    const request = body as BackendRequest;
    if (incoming.url === '/write') return write(request, response);
    if (incoming.url === '/job') return job(request, response);
    const mishap = draw(`${userOf(request)}/${request.tool}`, READ_FAULTS);
    return mishap === 'none' ? response.end(JSON.stringify(lookUp(request))) : fail(mishap, response);
  });
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
