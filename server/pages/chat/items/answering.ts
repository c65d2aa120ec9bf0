import { useRef } from 'preact/hooks';
import { hasStatus, post } from '../../api.ts';
import { type Report, useSubmission } from '../../submission.tsx';
import { moveOnFrom } from '../focus.ts';

const TOO_LATE: Report = { tone: 'neutral', text: 'This is no longer open, so your answer changed nothing.' };
const STORED: Report = { tone: 'neutral', text: 'We have your answer. It takes effect when the assistant is back.' };

/** Sends what the user says on a card. The card's buttons are about to go, so the keyboard's focus moves on. */
export function useAnswering() {
  const card = useRef<HTMLElement>(null);
  const { busy, report, submit } = useSubmission();
  function answer(path: string, body: object = {}) {
    // The event that closes the card can come before the answer to this request.
    moveOnFrom(card.current);
    void submit({ path, body }, async (headers) => {
      try {
        return (await post<{ status: string }>(path, body, headers)).status === 'unconfirmed' ? STORED : undefined;
      } catch (error) {
        if (hasStatus(error, 404, 409)) return TOO_LATE;
        throw error;
      }
    });
  }
  return { card, busy, report, answer, isTooLate: report === TOO_LATE };
}
