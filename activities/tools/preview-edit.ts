import type { Activities, EditInput } from '../../contract/activities.ts';
import { mayDecide } from '../../contract/approvals.ts';
import { EDIT_IN_DOUBT, type EditPreview, editAsksAgain } from '../../contract/inquiries.ts';
import type { RunPlan } from '../../contract/plans.ts';
import { type Approver, sameUser } from '../../contract/user.ts';
import { withHeartbeat } from '../heartbeat.ts';
import { type Host, onBehalfOf } from '../host.ts';
import { describeCall } from './hooks.ts';
import { planEdit } from './plan-edit.ts';

function effectOf({ plan: before, user }: EditInput, plan: RunPlan, editor: Approver): EditPreview['effect'] {
  if (plan.fingerprint === before.fingerprint) return 'unchanged';
  return editAsksAgain(before, plan, editor, user) ? 'asks_again' : 'runs';
}

/** The edited call's preview, as its editor may read it. One that fails is left out. */
function describeEdit(host: Host, edit: EditInput, plan: RunPlan, editor: Approver): Promise<string | undefined> {
  const forStaff = plan.gate?.hasStaffPreview && mayDecide(editor, plan.gate.needs, edit.user) ? 'staff' : undefined;
  return describeCall(host, { ...edit, plan }, sameUser(editor, edit.user) ? 'user' : forStaff).catch(() => undefined);
}

export const planEditActivity =
  (host: Host): Activities['steadyhand.plan'] =>
  (edit) =>
    withHeartbeat(async () => {
      const [plan, { editor }] = [await planEdit(host, edit), edit];
      // `describe` is the tool's own code. Only for terms does this activity run on the tool's own task queue.
      const mayDescribe = !edit.plan.taskQueue || edit.plan.hasTerms;
      if (plan.kind !== 'run' || !editor || !mayDescribe || effectOf(edit, plan, editor) !== 'runs') return plan;
      return { ...plan, preview: edit.inDoubt ? undefined : await describeEdit(host, edit, plan, editor) };
    });

/** Checks an edit as a decision's would be, and describes the call that it makes. It runs nothing. */
export const previewEditActivity =
  (host: Host): Activities['steadyhand.previewEdit'] =>
  ({ run, edit }) =>
    onBehalfOf(run, () =>
      withHeartbeat(async () => {
        const [plan, { editor, user }] = [await planEdit(host, edit), edit];
        if (plan.kind !== 'run') return { problem: plan.problem ?? plan.text };
        const [effect, needs] = [effectOf(edit, plan, editor), plan.gate?.needs ?? []];
        if (effect !== 'unchanged' && edit.inDoubt) return { problem: EDIT_IN_DOUBT };
        // The grounds of a tier that the editor has no part in are not for them.
        const isTheirs = needs.length === 0 ? !sameUser(editor, user) : mayDecide(editor, needs, user);
        return {
          effect,
          input: plan.parsed ?? edit.input,
          preview: await describeEdit(host, edit, plan, editor),
          terms: isTheirs ? plan.terms?.value : undefined,
          needs,
        };
      }),
    );
