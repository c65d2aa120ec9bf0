// What the page says of how a turn, a message or a chat ended. A customer never reads a code.
import type { EventOf, NextStep, Notice } from '../state/items.ts';

type Result = Pick<EventOf<'turn_finished'>['result'], 'status' | 'reason' | 'signInRequired'>;

const NEW_CHAT: NextStep = { newChat: true };
// Sending the request itself again could read as a second request.
const TRY_AGAIN: NextStep = { label: 'Try again', say: 'Please try again.' };
const GO_ON: NextStep = { label: 'Continue', say: 'Please continue.' };

function limitOf(reason: string): Notice {
  if (reason.startsWith('conversation_') || reason === 'context_full')
    return { text: 'This chat has reached its limit. Start a new chat to go on.', next: NEW_CHAT };
  if (reason === 'user_dollars' || reason === 'tenant_dollars')
    return { text: 'The assistant has reached its usage limit for now. Please come back later.' };
  if (reason === 'max_tokens') return { text: 'The answer was too long, and was cut off.', next: GO_ON };
  if (reason === 'repeats') return { text: 'The assistant was not getting anywhere. Try asking in another way.' };
  return { text: 'The assistant did as much as it can in one go, and has not finished.', next: GO_ON };
}

function troubleOf({ status, reason = '', signInRequired }: Result): Notice | undefined {
  if (signInRequired) return { text: 'Your sign-in has run out. Sign in again, then try again.', next: TRY_AGAIN };
  // A guard has words of its own, and the end of the chat has a place of its own.
  if (status === 'answered' || status === 'handed_off' || reason === 'guard' || reason === 'terminated') return;
  if (status === 'limit_reached' || reason === 'context_full') return limitOf(reason);
  if (status === 'refused') return { text: 'The assistant cannot help with that. Try asking in another way.' };
  return { text: 'Something went wrong on our side, so the assistant could not answer.', next: TRY_AGAIN };
}

export function endingOf(result: Result, { didSomething }: { didSomething: boolean }): Notice | undefined {
  const trouble = result.status === 'interrupted' ? undefined : troubleOf(result);
  const ending = result.status === 'interrupted' ? { text: 'Stopped.' } : trouble && { ...trouble, isTrouble: true };
  return ending && didSomething ? { ...ending, text: `${ending.text} What is marked as done has been done.` } : ending;
}

export const closingOf = (reason: string): string =>
  reason === 'idle' ? 'This chat has ended, as it was quiet for a while.' : 'This chat has ended.';

export function whyRefused(reason: string): string {
  if (reason === 'closed') return 'This chat has ended.';
  if (reason === 'busy' || reason === 'queue_full') return 'Please wait for the answers to your earlier messages.';
  return 'Something went wrong on our side.';
}

/** The server's own words are used only for a fault in the message or a file, which they name. */
export function whyNotSent({ status, code = '', message }: { status: number; code?: string; message: string }): string {
  if (/^(The file|File \d)/.test(message)) return message;
  return status === 413 ? 'It is too long. Please shorten it.' : whyRefused(code);
}

export const TROUBLE = {
  model: 'The assistant is having trouble at the moment. We keep trying, so there is no need to write again.',
  stuck: 'A fault on our side is holding up this chat. Nothing is lost, and it goes on once that is repaired.',
  slow: 'This is taking longer than usual. You can close this page and come back later.',
};

export const NOTICES = {
  handedOff: { text: 'We have passed this chat to our team. Someone will answer you here.' },
  handedBack: { text: 'You are talking to the assistant again.' },
  nobodyCame: { text: 'Our team is no longer in this chat. You are talking to the assistant again.' },
  followUp: (at: string) => ({
    text: `The assistant will get back to you here on ${new Date(at).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'short' })}.`,
  }),
  noFollowUp: { text: 'A planned follow-up was cancelled.' },
  forked: (sourceId: string) => ({
    text: 'This is a new version of an earlier chat. Nothing that was done or requested there has been undone.',
    next: { sourceId },
  }),
};
