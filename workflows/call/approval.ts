import { workflowInfo } from '@temporalio/workflow';
import type { EditTrial } from '../../contract/activities.ts';
import { type Approval, type Decision, editLimits } from '../../contract/approvals.ts';
import type { EditRequest } from '../../contract/inquiries.ts';
import { activity, type Conversation, HEARTBEATING, momentOf, orNothing } from '../conversation/steps.ts';
import {
  argumentsOf,
  expireApproval,
  nextDeadline,
  remind,
  requestApproval,
  type Waiting,
} from '../rules/approvals.ts';
import { type Call, inPhase } from '../rules/call.ts';
import { finishEdit, judgeDecisions } from '../rules/decisions.ts';
import type { State } from '../rules/state.ts';
import { until } from '../sdk/until.ts';
import { callInput, toolOptions } from './attempt.ts';

/** A preview that fails is left out: approvers still see the exact arguments. */
async function request({ state, steps }: Conversation, call: Call): Promise<void> {
  const { gate } = call.plan;
  const options = { ...toolOptions(call, `Describe ${call.tool} for approvers`), retry: { maximumAttempts: 2 } };
  const describe = (audience?: { forStaff: true }) =>
    steps
      .run(
        () => activity('steadyhand.preview', { ...callInput(state, call), ...audience }, options),
        () => !!call.stopped,
      )
      .catch(orNothing);
  const preview = gate?.hasPreview ? await describe() : undefined;
  const staffPreview = gate?.hasStaffPreview && !call.stopped ? await describe({ forStaff: true }) : undefined;
  if (gate && !call.stopped)
    requestApproval(momentOf(state), call, gate, preview ?? undefined, staffPreview ?? undefined);
}

type Edit = Pick<Decision, 'approver' | 'input'> & { inexactAt?: string };

const editInput = (state: State, call: Call, approval: Approval, { input, approver, inexactAt }: Edit) => ({
  ...callInput(state, call),
  input,
  before: argumentsOf(call),
  givenBefore: call.plan.parsed === undefined ? undefined : call.input,
  editor: approver,
  inexactAt,
  editLimits: approval.editable && editLimits(approver, approval),
});

/** Answers the `edit` query: all that a worker needs to try an edit, but the edited arguments. */
export function editTrial(state: State, request: EditRequest | undefined): EditTrial | undefined {
  if (!request?.editor) return undefined;
  const { approvalId, editor } = request;
  for (const call of state.calls) {
    const approval = inPhase(call, 'awaiting_approval')?.approval;
    if (approval?.id !== approvalId) continue;
    const run = { id: state.id, runId: workflowInfo().runId };
    return { run, edit: editInput(state, call, approval, { approver: editor }) };
  }
  return undefined;
}

async function checkEdit({ state, steps }: Conversation, call: Call, { editing, approval }: Waiting): Promise<void> {
  const decision = state.decisions.find(({ decisionId }) => decisionId === editing);
  if (!decision) return;
  const summary = `Check the edit of ${call.tool}`;
  // Terms are the tool's own code, which may have a task queue of its own.
  const options = {
    ...(call.plan.hasTerms ? toolOptions(call, summary) : HEARTBEATING),
    retry: { maximumAttempts: 3 },
    summary,
  };
  const input = editInput(state, call, approval, decision);
  const plan = await steps.run(() => activity('steadyhand.plan', input, options)).catch(orNothing);
  finishEdit(momentOf(state), call, decision, plan);
}

/** Asks for approval and waits until it is settled. Decisions themselves are judged as their signals arrive. */
export async function getApproval(conversation: Conversation, call: Call): Promise<void> {
  const { state } = conversation;
  const open = () => inPhase(call, 'awaiting_approval');
  if (!open()) await request(conversation, call);
  for (let waiting = open(); waiting; waiting = open()) {
    const { at, reminds } = nextDeadline(waiting);
    const summary = reminds ? `Remind approvers of ${call.tool}` : `Wait for approval of ${call.tool}`;
    if (!(await until(() => !open() || open()?.editing !== undefined, { at, summary }))) {
      (reminds ? remind : expireApproval)(momentOf(state), call, waiting);
    } else if (open()) await checkEdit(conversation, call, waiting);
  }
  judgeDecisions(momentOf(state));
}
