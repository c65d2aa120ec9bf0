import type { Activities } from '../../contract/activities.ts';
import { EDIT_IN_DOUBT, editAsksAgain } from '../../contract/inquiries.ts';
import { sameUser } from '../../contract/user.ts';
import { withHeartbeat } from '../heartbeat.ts';
import { type Host, onBehalfOf } from '../host.ts';
import { describeCall } from './hooks.ts';
import { planEdit } from './plan-edit.ts';

/** Checks an edit as a decision's would be, and describes the call that it makes. It runs nothing. */
export const previewEditActivity =
  (host: Host): Activities['steadyhand.previewEdit'] =>
  ({ run, edit }) =>
    onBehalfOf(run, () =>
      withHeartbeat(async () => {
        const { editor, user, plan: before } = edit;
        const plan = await planEdit(host, edit);
        if (plan.kind !== 'run') return { problem: plan.problem ?? plan.text };
        const isChanged = plan.fingerprint !== before.fingerprint;
        if (isChanged && edit.inDoubt) return { problem: EDIT_IN_DOUBT };
        const [needs, isRequester] = [plan.gate?.needs ?? [], sameUser(editor, user)];
        const reader = isRequester ? 'user' : plan.gate?.hasStaffPreview && 'staff';
        return {
          effect: !isChanged ? 'unchanged' : editAsksAgain(before, plan, editor, user) ? 'asks_again' : 'runs',
          input: plan.parsed ?? edit.input,
          preview: await describeCall(host, { ...edit, plan }, reader || undefined).catch(() => undefined),
          // A requester is shown the terms only of what they must confirm.
          terms: isRequester && !needs.includes('user') ? undefined : plan.terms?.value,
          needs,
        };
      }),
    );
