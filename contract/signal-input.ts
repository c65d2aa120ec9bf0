// Signals are typed by hand into the Temporal UI and CLI, or come from other languages. Nothing here throws.
import type { Decision } from './approvals.ts';
import { type HeldContent, isBlankText, isRecord, isSuppliable } from './content.ts';
import type { IncomingMessage } from './conversations.ts';
import { cut, isTooDeep, jsonBytes, SIZES } from './sizes.ts';
import type { Approver } from './user.ts';
import type { Settlement } from './writes.ts';

/** `given` is what could be read, for the record. */
export type Read<T> = { value: T } | { problem: string; given: Partial<T> };

const NOTE_CHARACTERS = 2_000;
const MAX_ROLES = 200;

const VERDICTS = new Map<string | undefined, Decision['verdict']>([
  ...['approve', 'approved'].map((word) => [word, 'approve'] as const),
  ...['deny', 'denied', 'reject', 'rejected'].map((word) => [word, 'deny'] as const),
]);
const OUTCOMES = new Map<string | undefined, Settlement['outcome']>([
  ['applied', 'applied'],
  ['notapplied', 'not_applied'],
]);

const word = (value: unknown): string | undefined =>
  typeof value === 'string' ? value.toLowerCase().replace(/[\s_-]/g, '') : undefined;

export const TOO_DEEP = Symbol('too deep');

/** JSON can be nested too deep to be written again, which would fail every workflow task from then on. */
export const unlessTooDeep = (payload: unknown): unknown => (isTooDeep(payload, 100) ? undefined : payload);

export const hasDeepField = (payload: unknown): boolean => isTooDeep(payload, SIZES.jsonDepth + 1);

/** Keeps a signal's other fields, so that its refusal can be found by its id. */
export const withoutDeepFields = (payload: unknown): unknown =>
  isRecord(payload)
    ? Object.fromEntries(Object.entries(payload).map(([name, field]) => [name, isTooDeep(field) ? TOO_DEEP : field]))
    : undefined;

/** The fields of an object by their plain spelling: `approvalId`, `approval_id` and `ApprovalID` are one. */
export function fieldsOf(payload: unknown): Map<string | undefined, unknown> | undefined {
  let value = payload;
  try {
    // JSON that was pasted within quotes arrives as a string.
    if (typeof value === 'string') value = unlessTooDeep(JSON.parse(value.trim()));
  } catch {
    return undefined;
  }
  return isRecord(value) ? new Map(Object.entries(value).map(([name, field]) => [word(name), field])) : undefined;
}

function textOf(value: unknown, max: number): string | undefined {
  const text = typeof value === 'string' || typeof value === 'number' ? String(value).trim() : '';
  return text === '' || text.length > max ? undefined : text;
}

export const idOf = (value: unknown) => textOf(value, SIZES.idBytes);
export const scopedIdOf = (value: unknown) => textOf(value, 1_000);
export const noteOf = (value: unknown) =>
  (typeof value === 'string' && cut(value.trim(), NOTE_CHARACTERS)) || undefined;

export function personOf(value: unknown): Approver | undefined {
  const fields = isRecord(value) ? fieldsOf(value) : new Map([['id', value]]);
  const id = idOf(fields?.get('id'));
  const tenant = fields?.get('tenant') ?? undefined;
  if (id === undefined || (tenant !== undefined && idOf(tenant) === undefined)) return undefined;
  const roles = [fields?.get('roles') ?? fields?.get('role') ?? []].flat().flatMap((role) => idOf(role) ?? []);
  return {
    id,
    ...(tenant !== undefined && { tenant: idOf(tenant) }),
    ...(roles.length > 0 && { roles: roles.slice(0, MAX_ROLES) }),
  };
}

const DECISION_FIELDS = ['approvalid', 'verdict', 'approver', 'reason', 'input', 'decisionid'];

export function readDecision(payload: unknown): Read<Decision> {
  const fields = fieldsOf(payload);
  if (!fields)
    return { problem: 'The signal is not a JSON object. Send { approvalId, verdict, approver }.', given: {} };
  const given = {
    approvalId: scopedIdOf(fields.get('approvalid')),
    verdict: VERDICTS.get(word(fields.get('verdict'))),
    approver: personOf(fields.get('approver')),
    reason: noteOf(fields.get('reason')),
    decisionId: idOf(fields.get('decisionid')),
  };
  const { approvalId, verdict, approver } = given;
  const input = fields.get('input') ?? undefined;
  const refuse = (problem: string) => ({ problem, given });
  // A misspelt `input` would otherwise approve the arguments that the approver meant to change.
  const stray = [...fields.keys()].find((name = '') => !DECISION_FIELDS.includes(name));
  if (stray !== undefined) {
    return refuse(
      `The field ${JSON.stringify(cut(stray, 40))} is unknown. Use approvalId, verdict, approver, reason, input and decisionId.`,
    );
  }
  if (!approvalId) return refuse('approvalId is missing. Copy it from the approval.');
  if (!verdict) return refuse('verdict must be "approve" or "deny".');
  if (!approver) return refuse('approver must name who decides: { "id": "…", "roles": ["…"] }.');
  if (input === TOO_DEEP) return refuse(`input is nested over ${SIZES.jsonDepth} levels deep. Flatten it.`);
  if (input !== undefined && !isRecord(input)) return refuse('input must be an object with all of the arguments.');
  if (jsonBytes(input) > SIZES.decisionBytes) return refuse(`input is over ${SIZES.decisionBytes / 1024} KB.`);
  return { value: { ...given, approvalId, verdict, approver, input: verdict === 'approve' ? input : undefined } };
}

export function readSettlement(payload: unknown): Read<Settlement> {
  const fields = fieldsOf(payload);
  if (!fields) return { problem: 'The signal is not a JSON object. Send { writeId, outcome, operator }.', given: {} };
  const given = {
    writeId: scopedIdOf(fields.get('writeid')),
    outcome: OUTCOMES.get(word(fields.get('outcome'))),
    operator: personOf(fields.get('operator')),
    note: noteOf(fields.get('note')),
    settlementId: idOf(fields.get('settlementid')),
  };
  const { writeId, outcome, operator } = given;
  if (!writeId) return { problem: 'writeId is missing. Copy it from the unknown write.', given };
  if (!outcome) return { problem: 'outcome must be "applied" or "not_applied".', given };
  if (!operator) return { problem: 'operator must name who checked: { "id": "…" }.', given };
  return { value: { ...given, writeId, outcome, operator } };
}

function contentOf(value: unknown): HeldContent | undefined {
  if (jsonBytes(value) > SIZES.argumentBytesPerReply) return undefined;
  if (typeof value === 'string') return value.trim() === '' ? undefined : value;
  if (Array.isArray(value)) {
    return value.length > 0 && value.every((block) => isSuppliable(block) && !isBlankText(block)) ? value : undefined;
  }
  const { segments, bytes } = isRecord(value) ? value : {};
  const isIds = Array.isArray(segments) && segments.length > 0 && segments.every((id) => typeof id === 'string');
  return isIds && typeof bytes === 'number' ? { segments, bytes } : undefined;
}

export const readSealedToken = (value: unknown): string | undefined => textOf(value, SIZES.tokenBytes * 3);

export function readMessage(payload: unknown, fallbackId: string): Read<IncomingMessage> {
  const fields = isRecord(payload) ? fieldsOf(payload) : new Map([['content', payload]]);
  const messageId = idOf(fields?.get('messageid')) ?? fallbackId;
  const content = contentOf(fields?.get('content') ?? fields?.get('text'));
  if (content === undefined) return { problem: 'content must be text, images or documents.', given: { messageId } };
  const whenBusy = (['interrupt', 'refuse', 'steer'] as const).find(
    (choice) => choice === word(fields?.get('whenbusy')),
  );
  const [sealedToken, traceparent] = [readSealedToken(fields?.get('sealedtoken')), idOf(fields?.get('traceparent'))];
  const given = fields?.get('context');
  const context = typeof given === 'string' && given.trim() !== '' ? given : undefined;
  const excerpt = noteOf(fields?.get('excerpt'));
  return { value: { messageId, content, whenBusy, sealedToken, traceparent, context, excerpt } };
}
