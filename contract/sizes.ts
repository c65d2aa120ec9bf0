const KB = 1024;
const MB = 1024 * KB;

/** Stated limits. Together they keep every payload under Temporal's 2 MiB, past which a workflow is stuck. */
export const SIZES = {
  /** Text in one message. */
  messageCharacters: 400_000,
  /** One message or result with its images and documents, as base64. */
  contentBytes: 20 * MB,
  /** Files in one message from a front end. */
  filesPerMessage: 20,
  /** Text in one result, unless the tool sets `resultLimit`. */
  resultCharacters: 100_000,
  /** `text` on a turn's result. The transcript has all of it. */
  answerCharacters: 200_000,
  callsPerReply: 100,
  /** Levels of lists and objects in any JSON value that comes in. Code that recurses fails on far deeper ones. */
  jsonDepth: 64,
  argumentBytesPerReply: 256 * KB,
  /** Arguments of open calls and unknown writes, which cross continue-as-new inline. */
  heldCallBytes: 640 * KB,
  queuedMessages: 100,
  rememberedMessageIds: 1000,
  idBytes: 200,
  userBytes: 8 * KB,
  tokenBytes: 16 * KB,
  termsBytes: 16 * KB,
  decisionBytes: 64 * KB,
  /** Only a reply's first calls are tried locally, as their results must fit in one workflow task. */
  localCalls: 16,
  /** The result that completes a waiting call. */
  completionBytes: 256 * KB,
  progressCharacters: 500,
  /** Reports of one call that become events. Later ones show only in its state. */
  progressEvents: 200,
  /** A backend's event, a message from staff, or the context of a turn or a message. */
  newsCharacters: 16_000,
  scheduled: 100,
  scheduledBytes: 256 * KB,
  /** How far ahead anything can be scheduled or waited for. */
  longestWaitMs: 400 * 24 * 60 * 60_000,
  setupBytes: 768 * KB,
  /** Content above this goes into segments, and the workflow holds a reference. */
  inlineContentBytes: 64 * KB,
  /** New log entries above this reach the model activity by query, which costs no history. */
  inlineCursorBytes: 16 * KB,
  /** The same for the entries that go to the record. */
  inlineDeliveryBytes: 32 * KB,
  inlineLogBytes: 128 * KB,
  segmentBytes: 480 * KB,
  /** More references than this are themselves sealed into a segment. */
  segmentReferences: 128,
} as const;

const encoder = new TextEncoder();

export const jsonBytes = (value: unknown): number => encoder.encode(JSON.stringify(value) ?? '').length;

/** Whether lists and objects are nested past the limit. It never recurses, so it is safe on any value. */
export function isTooDeep(value: unknown, limit: number = SIZES.jsonDepth): boolean {
  const holdsOthers = (one: unknown): one is object => typeof one === 'object' && one !== null;
  let level = new Set([value].filter(holdsOthers));
  for (let depth = 0; level.size > 0; depth++) {
    if (depth >= limit) return true;
    level = new Set(
      [...level].flatMap((one) => (ArrayBuffer.isView(one) ? [] : Object.values(one).filter(holdsOthers))),
    );
  }
  return false;
}

/** Cuts to at most `limit` characters without splitting a surrogate pair. */
export function cut(text: string, limit: number): string {
  return text.length <= limit ? text : text.slice(0, limit).replace(/[\ud800-\udbff]$/, '');
}
