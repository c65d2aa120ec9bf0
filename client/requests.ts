import { randomUUID } from 'node:crypto';
import { SteadyhandError } from '../contract/errors.ts';
import { jsonProblem } from '../contract/input.ts';
import { describeInexact, findUnsendableNumber } from '../contract/numbers.ts';
import type { Receipt, RequestName } from '../contract/receipts.ts';
import { readRequest } from '../contract/requests.ts';
import type { ClientAccess } from './transport/access.ts';
import { submit } from './transport/signals.ts';

export type RequestOutcome = Omit<Receipt, 'status'> & { status: Receipt['status'] | 'unconfirmed' };

/** `unconfirmed`: Temporal has the request, and no worker has judged it yet. */
export interface RequestResult {
  status: 'recorded' | 'already_settled' | 'not_found' | 'unconfirmed';
  /** Why it was not recorded. */
  detail?: string;
}

/** `turnId` is the turn that it began or queued. */
export type StaffResult = { status: 'recorded' | 'unconfirmed'; turnId?: string };

const UNCONFIRMED = {
  status: 'unconfirmed',
  detail: 'Temporal has the request, and no worker has judged it yet.',
} as const;

/** Sends a request and reads its receipt. One that the workflow would call invalid is not sent: it would stay in the history. */
export async function sendRequest(
  temporal: ClientAccess,
  id: string,
  name: RequestName,
  fields: object,
): Promise<RequestOutcome> {
  const problem = Object.entries(fields)
    .map(([field, value]) => jsonProblem(field, value))
    .find(Boolean);
  if (problem) return { status: 'invalid', detail: problem };
  const unsendable = findUnsendableNumber(fields);
  if (unsendable) return { status: 'invalid', detail: describeInexact(unsendable) };
  const requestId = randomUUID();
  const payload: unknown = JSON.parse(JSON.stringify({ ...fields, requestId }));
  const { read } = readRequest(name, payload, requestId);
  if ('problem' in read) return { status: 'invalid', detail: read.problem };
  const submission = { name, payload, lookup: { requestId }, mayBeRepeat: false, awaitPending: true };
  const receipt = await submit(temporal, id, submission);
  if (receipt.kind === 'too_late') return { status: 'closed', detail: 'The conversation has closed.' };
  return receipt.kind === 'recorded' && receipt.entry.type === 'receipt' ? receipt.entry.result : UNCONFIRMED;
}

/** For a request whose words would be lost if its refusal went unnoticed. */
export function unlessRefused({ status, detail = '', turnId }: RequestOutcome): StaffResult {
  if (status === 'recorded' || status === 'unconfirmed') return { status, turnId };
  throw new SteadyhandError(status === 'invalid' || status === 'already_settled' ? 'invalid_argument' : status, detail);
}

/** For a request that takes something back. Whatever a closed conversation waited for is settled. */
export function asResult(outcome: RequestOutcome): RequestResult {
  const { status, detail } = outcome;
  if (status === 'closed' || status === 'already_settled') return { status: 'already_settled', detail };
  return status === 'not_found' ? { status, detail } : { status: unlessRefused(outcome).status, detail };
}
