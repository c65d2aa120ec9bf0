// The rules of waiting and waking, held against a story that has been played with a `World`.
import { Transcript } from '../../../contract/transcript.ts';
import { holds, ofType, same } from './facts.ts';
import { handOffsIn, steeringIn } from './world.ts';

const placeOf = (log, type, callId) => log.find((one) => one.type === type && one.callId === callId)?.seq ?? Infinity;

function checkCompletions({ world: { jobs }, log: logOf }) {
  for (const { conversationId, callId, plan, endsAt, result } of jobs.started.values()) {
    const log = logOf(conversationId);
    const receipts = ofType(log, 'receipt');
    const sent = jobs.sent
      .filter((one) => one.callId === callId)
      .map((one) => ({ ...one, status: receipts.find(({ requestId }) => requestId === one.requestId)?.result.status }));
    // A signal that meets the run's last task is lost with it.
    for (const { expected, status } of sent.filter((one) => one.status)) {
      holds(expected !== 'refused' || status !== 'recorded', 'A foreign or invalid completion is refused');
      const isRepeat = status === 'already_settled' && sent.some((one) => one.status === 'recorded');
      holds(expected !== 'recorded' || status === 'recorded' || isRepeat, 'A completion in time is recorded');
    }
    const recorded = sent.filter(({ status }) => status === 'recorded');
    const { outcome, content, at, seq } = log[placeOf(log, 'call_finished', callId)];
    holds(recorded.length <= 1, 'The first completion counts');
    holds(!/^Outcome|^Forged/.test(content) || content === recorded[0]?.text, 'The first completion counts');
    if (recorded.length > 0 && plan.effect !== 'read')
      holds(outcome === (result === true ? 'ok' : 'error'), 'A recorded completion is the outcome');
    if (plan.effect !== 'read' && !['ok', 'unknown'].includes(outcome))
      holds(result === 'failed' || endsAt <= at, 'A job that can still take effect is not called failed');
    const wait = log[placeOf(log, 'call_waiting', callId)];
    if (wait && outcome === 'expired') holds(at >= Date.parse(wait.call.expiresAt), 'No wait expires early');
    const isClosed = ofType(log, 'closed').some((closed) => closed.seq < seq);
    if (wait && outcome === 'unknown' && conversationId === 'c' && !plan.canCancel && !isClosed)
      holds(at >= Date.parse(wait.call.expiresAt), 'An interrupted job that cannot be stopped goes on');
  }
}

function checkSteering({ log: logOf, temporal }) {
  const log = logOf('c');
  const [requested, replies] = [ofType(log, 'call_requested'), ofType(log, 'reply')];
  const answers = ofType(log, 'turn_finished').filter(({ result }) => result.status === 'answered');
  const approved = (entries) => ofType(entries, 'approval_settled').filter(({ outcome }) => outcome === 'approved');
  for (const { seq: from, at, readAt } of steeringIn(log)) {
    const repliedAt = replies.find(({ seq }) => seq > readAt)?.seq ?? Infinity;
    const answer = answers.find(({ seq }) => seq > repliedAt) ?? { seq: Infinity, at: Infinity };
    const isEarlier = (id) => requested.some(({ callId, seq }) => callId === id && seq < readAt);
    const promise = 'No approval releases its call until the model has answered the steering message';
    holds(!approved(log).some(({ seq, callId }) => from < seq && seq < answer.seq && isEarlier(callId)), promise);
    for (const { id, input } of temporal.runs.values()) {
      if (input.parent?.id !== 'c' || !isEarlier(input.parent.call.callId)) continue;
      // A sub-agent hears of the message a task later, and each task takes a millisecond.
      const heardAt = at + 2 * temporal.runs.size;
      holds(!approved(logOf(id)).some((one) => heardAt < one.at && one.at < answer.at), promise);
    }
    for (const { seq, callId, effect } of ofType(log.slice(from), 'attempt_started')) {
      if (effect === 'read' || !isEarlier(callId) || placeOf(log, 'attempt_started', callId) < seq) continue;
      holds(
        placeOf(log, 'approval_settled', callId) < seq,
        'A write that was planned before a steering message is refused',
      );
    }
  }
}

function checkWithdrawals(log) {
  for (const { outcome, callId, seq } of ofType(log, 'approval_settled')) {
    if (outcome !== 'withdrawn') continue;
    holds(placeOf(log.slice(seq), 'attempt_started', callId) === Infinity, 'A withdrawn call never runs');
  }
}

function checkNews({ world, log: logOf, temporal, policy }) {
  const log = logOf('c');
  const ends = ofType(log, 'told', 'unscheduled');
  const taken = ofType(log, 'receipt').filter(
    ({ request, result }) => request === 'tell' && result.status === 'recorded',
  );
  for (const id of [...taken.map(({ about }) => about), ...ofType(log, 'scheduled').map(({ turnId }) => turnId)]) {
    const [end, ...more] = ends.filter(({ turnId }) => turnId === id);
    holds(end && more.length === 0, 'An event is delivered or cancelled, once');
    if (end.type !== 'told') continue;
    const { tell, cancelledAt = Infinity } = world.news.get(id) ?? {};
    const dueAt = tell ? (tell.at ?? 0) : Date.parse(log.find(({ news }) => news?.id === id).news.at);
    holds(end.at >= dueAt, 'No event comes before its time');
    holds(cancelledAt >= dueAt, 'An event that was cancelled in time does not come');
  }
  const isIdle = ofType(log, 'closed')[0]?.reason === 'idle';
  holds(!isIdle || ends.every(({ reason }) => reason !== 'closed'), 'What is scheduled keeps a conversation open');

  const notified = temporal.commands.filter(({ input }) => input?.type === 'answer').map(({ input }) => input.turnId);
  let tokens = 0;
  for (const { turnId, result, joined } of ofType(log, 'turn_finished')) {
    const used = result.usage.inputTokens + result.usage.outputTokens;
    holds(used === 0 || tokens < (policy.conversation.tokens ?? Infinity), 'Every turn counts against the caps');
    tokens += used;
    const isUnasked = ends.some((one) => one.turnId === turnId) && !joined;
    if (policy.notifies && isUnasked && !['interrupted', 'handed_off'].includes(result.status))
      holds(notified.includes(turnId), 'An answer that nobody asked for reaches the notifier');
  }
}

function checkHandOffs(log, requests) {
  for (const { from, to, by } of handOffsIn(log)) {
    const during = requests.filter(({ cursor }) => from < cursor.to && cursor.to <= to);
    const turnEnd = ofType(log.slice(from), 'turn_finished')[0]?.seq;
    const isFarewell = ({ sumUp, cursor }) => by === 'model' && sumUp && cursor.to <= turnEnd;
    holds(during.every(isFarewell), 'The model is silent during a hand-off, but for its farewell');
  }
}

/** What each request holds, against the one before it and against all that was said before its turn's cause. */
function checkRequests(log, requests, isGuarded) {
  const transcript = new Transcript('model');
  const spoken = ofType(log, 'told', 'staff_message');
  let [sent, next, cause] = [[], 0, 0];
  for (const { cursor } of requests) {
    for (const entry of log.slice(next, cursor.to)) {
      if (entry.type === 'turn_started') cause = transcript.queued.get(entry.turnId).since;
      if (entry.type === 'compacted') sent = [];
      transcript.add(entry);
    }
    const now = transcript.lines.map(({ content }) => content);
    holds(
      sent.every((content, index) => content === now[index] || same(content, now[index])),
      'What the model was sent is a prefix of what it is sent next',
    );
    holds(
      spoken.every(({ seq, text }) => seq > cause || now.filter((line) => line.includes(text)).length === 1),
      'The model reads once all that the backend and staff have said',
    );
    const isRaw = (line) => typeof line === 'string' && /^(<steer|More|Start)/.test(line);
    holds(!isGuarded || !now.some(isRaw), 'The model reads no message that the guards have not seen');
    [sent, next] = [now, cursor.to];
  }
}

export function checkWorld(player, requestsOf) {
  const { log, temporal, policy } = player;
  checkCompletions(player);
  checkSteering(player);
  checkNews(player);
  checkHandOffs(log('c'), requestsOf('c'));
  for (const id of temporal.runs.keys()) {
    checkWithdrawals(log(id));
    checkRequests(log(id), requestsOf(id), policy.guards !== undefined);
  }
  const [writes, closed] = [ofType(log('c'), 'write_unknown'), temporal.runs.get('c').end];
  const settled = ofType(log('c'), 'settlement').filter(({ result }) => result.status === 'recorded');
  const isCancelled = closed.kind === 'cancelled' || closed.result.reason === 'cancelled';
  holds(isCancelled || settled.length === writes.length, 'Only an operator settles an unknown write');
}
