import type { Notifier } from 'steadyhand';

/** Nobody is looking at the chat when a reminder is due or a result comes, so the clinic sends the patient a text. */
export const textPatient: Notifier = async (notice, { signal }) => {
  if (notice.type !== 'answer' || notice.status !== 'answered') return;
  // A result can be read only after signing in.
  const text = notice.cause === 'follow_up' ? notice.text : 'There is news for you in the patient portal.';
  const response = await fetch(`${process.env.CLINIC_URL?.trim()}/texts`, {
    method: 'POST',
    headers: { authorization: `Bearer ${process.env.CLINIC_SECRET?.trim()}`, 'content-type': 'application/json' },
    // A notice can come twice, and the clinic sends one text for each id.
    body: JSON.stringify({ id: notice.id, patientId: notice.user.id, text }),
    signal,
  });
  if (!response.ok) throw new Error(`The clinic answered ${response.status}.`);
};
