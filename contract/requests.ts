// The signals that are answered by a receipt in the log, which their sender reads back by `requestId`.
import { isRecord } from './content.ts';
import type { RequestHead, RequestName } from './receipts.ts';
import { fieldsOf, idOf, noteOf, personOf, type Read, scopedIdOf, TOO_DEEP } from './signal-input.ts';
import { cut, jsonBytes, SIZES } from './sizes.ts';
import type { Approver } from './user.ts';
import type { Completion } from './waiting.ts';
import { type ConversationNews, DEFAULT_WAIT_MS, type Staff } from './waking.ts';

export interface Requests {
  completion: Completion;
  /** `at` is in epoch milliseconds. A message without an id gets one in the workflow. */
  tell: Omit<ConversationNews, 'id' | 'from'> & { messageId?: string; at?: number };
  unschedule: { id: string };
  /** `conversationId` is the conversation on whose behalf it is withdrawn: the approval's own, or the one at the top. */
  withdraw: { approvalId: string; conversationId?: string };
  hand_off: { to: Staff; reason?: string; expiresInMs: number };
  say: { text: string; by: Approver; messageId?: string };
  hand_back: { by: Approver; note?: string; reply: boolean };
}

type Fields = NonNullable<ReturnType<typeof fieldsOf>>;
/** Gives the request, or what is wrong with it. */
type Reader<Name extends RequestName> = (fields: Fields) => Requests[Name] | string;

const NEEDS_PERSON = 'by must name who acts: { "id": "…", "roles": ["…"] }.';
const NEEDS_TEXT = `text must be 1 to ${SIZES.newsCharacters} characters.`;

const wordsOf = (value: unknown): string | undefined =>
  typeof value === 'string' && value.trim() !== '' && value.length <= SIZES.newsCharacters ? value : undefined;

const yesOrNo = (value: unknown, otherwise: boolean): boolean | undefined =>
  ({ true: true, false: false })[
    String(value ?? otherwise)
      .trim()
      .toLowerCase()
  ];

const HAS_ZONE = /^\d{4}-\d\d-\d\d[t ]\d\d:\d\d(?::\d\d(?:\.\d+)?)? ?(?:z|[+-]\d\d:?\d\d)$/i;

/** Epoch milliseconds, or NaN. A time without a zone would depend on the machine that reads it. */
export function instantOf(value: unknown): number {
  if (typeof value === 'number') return value;
  const text = typeof value === 'string' ? value.trim().toUpperCase() : '';
  // Date.parse would take 30 February for a day in March.
  const day = HAS_ZONE.test(text) && new Date(`${text.slice(0, 10)}T00:00Z`).getUTCDate();
  return day === Number(text.slice(8, 10)) ? Date.parse(text.replace(/ (?=\d)/, 'T').replace(' ', '')) : Number.NaN;
}

export function staffOf(value: unknown): Staff | undefined {
  const fields = isRecord(value) ? fieldsOf(value) : new Map([['role', value]]);
  const [role, given] = [idOf(fields?.get('role')), fields?.get('tenant')];
  const tenant = given === null ? null : idOf(given);
  if (role === undefined || (given !== undefined && tenant === undefined)) return undefined;
  return tenant === undefined ? { role } : { role, tenant };
}

function readCompletion(fields: Fields): Completion | string {
  const [completionId, by] = [scopedIdOf(fields.get('completionid')), personOf(fields.get('by'))];
  const [result, error] = [fields.get('result'), fields.get('error') ?? undefined];
  if (!completionId) return "completionId is missing. Copy it from the tool's context or from the waiting call.";
  if (fields.get('by') != null && !by) return NEEDS_PERSON;
  if (error === undefined ? result === undefined : result != null) return 'Give either a result or an error.';
  if (result === TOO_DEEP) return `result is nested over ${SIZES.jsonDepth} levels deep. Flatten it.`;
  if (jsonBytes(result) > SIZES.completionBytes)
    return `result is over ${SIZES.completionBytes / 1024} KB. Send a summary, or an id by which a tool can fetch it.`;
  if (error === undefined) return { completionId, result, by };
  return noteOf(error) ? { completionId, error: noteOf(error), by } : 'error must be a sentence for the model.';
}

function readTell(fields: Fields): Requests['tell'] | string {
  const [text, messageId] = [wordsOf(fields.get('text')), idOf(fields.get('messageid'))];
  const [reply, untrusted] = [yesOrNo(fields.get('reply'), true), yesOrNo(fields.get('untrusted'), false)];
  const at = fields.get('at') == null ? undefined : instantOf(fields.get('at'));
  if (!text) return NEEDS_TEXT;
  if (fields.get('messageid') != null && !messageId) return `messageId must be 1 to ${SIZES.idBytes} characters.`;
  if (reply === undefined || untrusted === undefined) return 'reply and untrusted must be true or false.';
  if (at !== undefined && !Number.isFinite(at)) return 'at must be a time with a zone, such as "2027-03-01T09:00:00Z".';
  return { text, messageId, reply, untrusted: untrusted || undefined, at };
}

function readHandOff(fields: Fields): Requests['hand_off'] | string {
  const [to, expiresInMs = DEFAULT_WAIT_MS] = [staffOf(fields.get('to')), fields.get('expiresinms') ?? undefined];
  if (!to) return 'to must name the staff: { "role": "support" }.';
  if (typeof expiresInMs !== 'number' || !(expiresInMs > 0 && expiresInMs <= SIZES.longestWaitMs))
    return 'A hand-off can last from a millisecond to 400 days.';
  return { to, reason: noteOf(fields.get('reason')), expiresInMs };
}

const READERS: { [Name in RequestName]: [known: string[], Reader<Name>] } = {
  completion: [['completionId', 'result', 'error', 'by'], readCompletion],
  tell: [['text', 'messageId', 'at', 'reply', 'untrusted'], readTell],
  unschedule: [
    ['id'],
    (fields) => {
      const id = scopedIdOf(fields.get('id'));
      return id ? { id } : 'id is missing. Copy it from the list of what is scheduled.';
    },
  ],
  withdraw: [
    ['approvalId', 'conversationId'],
    (fields) => {
      const [approvalId, conversationId] = ['approvalid', 'conversationid'].map((name) => scopedIdOf(fields.get(name)));
      return approvalId ? { approvalId, conversationId } : 'approvalId is missing. Copy it from the approval.';
    },
  ],
  hand_off: [['to', 'reason', 'expiresInMs'], readHandOff],
  say: [
    ['text', 'by', 'messageId'],
    (fields) => {
      const [text, by] = [wordsOf(fields.get('text')), personOf(fields.get('by'))];
      return text && by ? { text, by, messageId: idOf(fields.get('messageid')) } : text ? NEEDS_PERSON : NEEDS_TEXT;
    },
  ],
  hand_back: [
    ['by', 'note', 'reply'],
    (fields) => {
      const [by, reply] = [personOf(fields.get('by')), yesOrNo(fields.get('reply'), false)];
      if (reply === undefined) return 'reply must be true or false.';
      return by ? { by, note: noteOf(fields.get('note')), reply } : NEEDS_PERSON;
    },
  ],
};

const SUBJECT_FIELDS = ['completionid', 'approvalid', 'messageid', 'id'];

/** Never throws. An unknown field is refused, because a misspelt `at` would make a later event happen now. */
export function readRequest<Name extends RequestName>(request: Name, payload: unknown, fallbackId: string) {
  const [known, reader] = READERS[request];
  const fields: Fields = fieldsOf(payload) ?? new Map();
  const [by, operator] = [personOf(fields.get('by')), personOf(fields.get('operator'))];
  const person = by ?? operator;
  const head: RequestHead = {
    request,
    requestId: idOf(fields.get('requestid')) ?? fallbackId,
    about: SUBJECT_FIELDS.map((name) => scopedIdOf(fields.get(name))).find(Boolean),
    by: person && { ...person, roles: undefined },
  };
  const isKnown = (name = '') => [...known, 'requestId', 'operator'].some((one) => one.toLowerCase() === name);
  const stray = [...fields.keys()].find((name) => !isKnown(name));
  const outcome =
    (fields.size === 0 && `The signal is not a JSON object with fields. Send { ${known.join(', ')} }.`) ||
    (stray !== undefined && `The field ${JSON.stringify(cut(stray, 40))} is unknown. Use ${known.join(', ')}.`) ||
    (fields.get('operator') != null && !operator && 'operator must name who acts: { "id": "…" }.') ||
    reader(fields);
  const read: Read<Requests[Name]> = typeof outcome === 'string' ? { problem: outcome, given: {} } : { value: outcome };
  return { head, read };
}

/** The `progress` signal, which has no receipt. */
export function readProgress(payload: unknown): { completionId: string; text: string } | undefined {
  const fields = fieldsOf(payload);
  const [completionId, text] = [scopedIdOf(fields?.get('completionid')), noteOf(fields?.get('text'))];
  return completionId && text ? { completionId, text: cut(text, SIZES.progressCharacters) } : undefined;
}
