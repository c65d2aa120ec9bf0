import { useEffect } from 'preact/hooks';
import type { Approver } from '../../../../contract/user.ts';
import { ApiError, hasStatus, post, randomId, request, route } from '../../api.ts';
import { whyNotSent } from '../words/endings.ts';
import type { FileData } from './files.ts';
import { pause } from './pause.ts';
import { useStored } from './stored.ts';

export interface Draft {
  text: string;
  files: FileData[];
}

/** Where a message goes. With no conversation, one is started with `agent`. `cursor` is how far the page had read. */
export interface Target {
  conversationId?: string;
  agent?: string;
  cursor: number;
}

/** A message that the conversation's events do not show yet. */
export interface Outgoing extends Draft, Target {
  /** The idempotency key, which makes every further try harmless. */
  key: string;
  /** Set once the server has it. */
  turnId?: string;
  failure?: string;
}

export interface Outbox {
  messages: Outgoing[];
  add(draft: Draft, target: Target): void;
  remove(key: string): void;
}

const PAUSE_MS = { least: 500, most: 8_000 };

const isTemporary = (error: unknown) => !(error instanceof ApiError) || hasStatus(error, 0, 401, 429, 502, 503, 504);

async function deliver({ conversationId = '', key, text, files }: Outgoing): Promise<string> {
  const body = JSON.stringify({ text, whenBusy: 'steer', ...(files.length > 0 && { files }) });
  const response = await request(route`v1/conversations/${conversationId}/messages`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', 'idempotency-key': key },
    // Files get the time that they need at 20 KB a second.
    signal: AbortSignal.timeout(30_000 + Math.round(body.length / 20)),
    body,
  });
  return (await response.json()).turnId;
}

/** Sends messages one at a time and in order, through outages and reloads, until the server has each or refuses it. */
export function useOutbox(user: Approver, onStarted: (conversationId: string) => void): Outbox {
  const [messages, setMessages] = useStored<Outgoing[]>(user, 'outbox', []);
  const next = messages.find(({ turnId, failure }) => turnId === undefined && failure === undefined);

  useEffect(() => {
    if (!next) return;
    let isCurrent = true;
    const patch = (fields: Partial<Outgoing>, applies = (one: Outgoing) => one.key === next.key) =>
      setMessages((all) => all.map((one) => (applies(one) ? { ...one, ...fields } : one)));

    async function step(message: Outgoing) {
      if (message.conversationId !== undefined) return patch({ turnId: await deliver(message) });
      const headers = { 'idempotency-key': message.key };
      const { id } = await post<{ id: string }>('v1/conversations', { agent: message.agent }, headers);
      patch({ conversationId: id }, (one) => one.conversationId === undefined);
      onStarted(id);
    }

    void (async () => {
      for (let pauseMs = PAUSE_MS.least; isCurrent; pauseMs = Math.min(pauseMs * 2, PAUSE_MS.most)) {
        try {
          return await step(next);
        } catch (error) {
          if (!isTemporary(error)) return patch({ failure: whyNotSent(error as ApiError) });
          await pause(Math.max(pauseMs, error instanceof ApiError ? error.retryAfterMs : 0));
        }
      }
    })();
    return () => {
      isCurrent = false;
    };
  }, [next?.key, next?.conversationId]);

  return {
    messages,
    add: (draft, target) => setMessages((all) => [...all, { ...draft, ...target, key: randomId() }]),
    remove: (key) => setMessages((all) => all.filter((one) => one.key !== key)),
  };
}
