// How others than the user and the model come to speak in a conversation.
import type { Approver } from './user.ts';

/** Something that the model is to be told: by the backend, or by its own earlier `schedule_follow_up`. */
export interface ConversationNews {
  /** Also the id of its turn. */
  id: string;
  from: 'backend' | 'follow_up';
  text: string;
  /** Without a reply the model reads it in its next turn. */
  reply: boolean;
  /** An outsider can have written part of the text. */
  untrusted?: boolean;
}

/** A follow-up's id is this and the id of the call that set it. */
export const FOLLOW_UP_PREFIX = 'follow-up:';

export interface ScheduledNews extends ConversationNews {
  at: string;
}

/** The holders of a role. They are of the user's tenant, unless `tenant` names another; null stands for none. */
export interface Staff {
  role: string;
  tenant?: string | null;
}

/** While a conversation is handed off, staff answer and the model is silent. */
export interface HandOff {
  to: Staff;
  /** With `by: 'model'` these are the model's words. */
  reason?: string;
  by: 'model' | 'backend';
  since: string;
  /** When it goes back to the model by itself. Each message from staff moves this on. */
  expiresAt: string;
  /** Who of the staff spoke last. */
  takenBy?: Approver;
}

export const DEFAULT_WAIT_MS = 7 * 24 * 60 * 60_000;

/** What the runtime's own tools ask the workflow to do. */
export type Instruction =
  | { type: 'follow_up'; at: number; note: string; max: number }
  | { type: 'hand_off'; to: Staff; reason: string; expiresInMs: number }
  | { type: 'withdraw'; callId: string };
