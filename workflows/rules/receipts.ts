import type { Receipt, RequestHead, RequestName } from '../../contract/receipts.ts';
import { type Requests, readRequest } from '../../contract/requests.ts';
import { record } from './log.ts';
import type { Moment } from './state.ts';

/** Judges a request. One that gives no receipt owes one later. */
export type Judge<Name extends RequestName> = (
  moment: Moment,
  request: Requests[Name],
  origin: { head: RequestHead; inexactAt?: string },
) => Receipt | undefined;

export const CLOSED: Receipt = { status: 'closed', detail: 'The conversation has closed, or ends with its answer.' };

export function giveReceipt(moment: Moment, head: RequestHead, result: Receipt): void {
  record(moment, { type: 'receipt', ...head, result });
}

/** Makes a signal's handler. Every request ends in the log, refused or not. */
export const withReceipt =
  <Name extends RequestName>(name: Name, judge: Judge<Name>) =>
  (moment: Moment, payload: unknown, inexactAt?: string): void => {
    const { head, read } = readRequest(name, payload, `signal-${moment.state.log.length}`);
    const result: Receipt | undefined =
      'problem' in read ? { status: 'invalid', detail: read.problem } : judge(moment, read.value, { head, inexactAt });
    if (result) giveReceipt(moment, head, result);
  };
