import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { MessageItem } from './state/items.ts';
import type { Outgoing } from './state/outbox.ts';
import type { Settlements } from './state/timeline.ts';

/** What the items of the open conversation know of it, and can do to it. */
export interface OpenChat {
  id?: string;
  isDevelopment: boolean;
  /** A turn is under way. */
  isBusy: boolean;
  canBranch: boolean;
  settlements: Settlements;
  say(text: string): void;
  /** Puts a message that could not be sent back into the draft. */
  takeBack(message: Outgoing): void;
  /** Opens a fork in which `text` is sent in place of this message. */
  branch(message: MessageItem, text: string, headers: Record<string, string>): Promise<undefined>;
}

export const ChatContext = createContext<OpenChat | undefined>(undefined);

export const useChat = () => useContext(ChatContext) as OpenChat;
