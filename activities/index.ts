import type { Activities } from '../contract/activities.ts';
import { toolActivityName } from '../contract/names.ts';
import { recordActivity, recordLastActivity } from './conversation/delivery.ts';
import { checkSourceActivity } from './conversation/fork-source.ts';
import { guardHistoryActivity } from './conversation/history.ts';
import { notifyActivity } from './conversation/notify.ts';
import { openActivity } from './conversation/open.ts';
import { recallActivity } from './conversation/recall.ts';
import { isOpenActivity, releaseActivity, sealActivity } from './conversation/sealing.ts';
import { outputOfActivity } from './conversation/sub-agent-output.ts';
import { withTurnContext } from './conversation/turn-context.ts';
import { withHeartbeat } from './heartbeat.ts';
import { currentRun, type Host } from './host.ts';
import { modelActivity } from './model/ask.ts';
import { compactActivity } from './model/compaction.ts';
import { namesActivity } from './names.ts';
import { readBudgetActivity, whichHaveEndedActivity } from './policy/allowances.ts';
import { guardMessageActivity, guardResultActivity } from './policy/guard-activities.ts';
import { reserveActivity } from './policy/reserve.ts';
import { traced, tracedAttempt, tracedOpen } from './telemetry.ts';
import { attemptActivity } from './tools/attempt.ts';
import { completeActivity } from './tools/complete.ts';
import { findingActivity, previewActivity } from './tools/hooks.ts';
import { readLocallyActivity } from './tools/local-reads.ts';
import { planEditActivity, previewEditActivity } from './tools/preview-edit.ts';
import { planAgain } from './tools/recheck.ts';

/** The runtime's activities, and one activity type for each tool. */
export function createActivities(host: Host): Activities {
  const tools = [...host.catalog.agents.values()].flatMap((agent) => agent.tools);
  return {
    ...Object.fromEntries(tools.map(({ name }) => [toolActivityName(name), tracedAttempt(attemptActivity(host))])),
    'steadyhand.open': tracedOpen(withTurnContext(host, openActivity(host))),
    'steadyhand.model': traced('steadyhand.model', modelActivity(host)),
    'steadyhand.compact': traced('steadyhand.compact', compactActivity(host)),
    'steadyhand.plan': planEditActivity(host),
    'steadyhand.terms': traced('steadyhand.terms', (call) => withHeartbeat(() => planAgain(host, call))),
    'steadyhand.reserve': traced('steadyhand.reserve', reserveActivity(host)),
    'steadyhand.readBudget': readBudgetActivity(host),
    'steadyhand.whichHaveEnded': whichHaveEndedActivity(host),
    'steadyhand.guardMessage': traced('steadyhand.guardMessage', guardMessageActivity(host)),
    'steadyhand.guardHistory': traced('steadyhand.guardHistory', guardHistoryActivity(host)),
    'steadyhand.checkSource': checkSourceActivity(host),
    'steadyhand.guardResult': traced('steadyhand.guardResult', guardResultActivity(host)),
    'steadyhand.preview': traced('steadyhand.preview', previewActivity(host)),
    'steadyhand.previewEdit': previewEditActivity(host),
    'steadyhand.names': namesActivity(host),
    'steadyhand.reconcile': traced('steadyhand.reconcile', findingActivity(host, 'reconcile')),
    'steadyhand.readLocally': readLocallyActivity(host),
    'steadyhand.cancel': traced('steadyhand.cancel', findingActivity(host, 'cancel')),
    'steadyhand.complete': traced('steadyhand.complete', completeActivity(host)),
    'steadyhand.notify': notifyActivity(host),
    'steadyhand.record': recordActivity(host),
    'steadyhand.recordLast': recordLastActivity(host),
    'steadyhand.seal': sealActivity(host),
    'steadyhand.recall': recallActivity(host),
    'steadyhand.runId': async () => currentRun().runId,
    'steadyhand.release': releaseActivity(host),
    'steadyhand.outputOf': outputOfActivity(host),
    'steadyhand.isOpen': isOpenActivity(host),
    'steadyhand.isOpenOrToCome': isOpenActivity(host, { ifMissing: true }),
  };
}
