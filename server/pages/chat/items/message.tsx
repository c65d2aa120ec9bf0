import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Action, Reported, useSubmission } from '../../submission.tsx';
import { useChat } from '../context.ts';
import { onEnter } from '../focus.ts';
import { Icon } from '../icons.tsx';
import type { MessageItem } from '../state/items.ts';
import type { Outgoing } from '../state/outbox.ts';
import { useHasLasted } from '../state/pause.ts';
import { HeldFiles, SentFiles } from './attachments.tsx';

export const Said = ({ text }: { text: string }) =>
  text ? (
    <p class="user prose" dir="auto">
      {text}
    </p>
  ) : null;

function Editor({ message, close }: { message: MessageItem; close(): void }) {
  const { branch } = useChat();
  const [text, setText] = useState(message.text);
  const { busy, report, submit } = useSubmission();
  const field = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => field.current?.focus(), []);
  const isEmpty = !text.trim() && message.attachments.length === 0;
  const send = () => isEmpty || submit({ text }, (headers) => branch(message, text.trim(), headers));
  return (
    <div class="message-editor">
      <textarea
        ref={field}
        aria-label="Edited message"
        dir="auto"
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
        onKeyDown={(event) => (event.key === 'Escape' ? close() : onEnter(event, send))}
      />
      <p class="muted">This starts a new version of the chat. It undoes nothing that was done.</p>
      <div class="actions">
        <Action class="primary" off={busy || isEmpty} run={send}>
          Send edit
        </Action>
        <Action run={close}>Cancel</Action>
      </div>
      <Reported report={report} />
    </div>
  );
}

export function Message({ message }: { message: MessageItem }) {
  const { id = '', canBranch, isBusy } = useChat();
  const [editing, setEditing] = useState<'open' | 'closed' | undefined>(undefined);
  const edit = useRef<HTMLButtonElement>(null);
  useLayoutEffect(() => {
    if (editing === 'closed') edit.current?.focus();
  }, [editing]);
  const { text, attachments, cursor, isBlocked, isQueued } = message;
  if (editing === 'open') return <Editor message={message} close={() => setEditing('closed')} />;
  if (isBlocked) return <p class="notice">Your message was not passed on.</p>;
  return (
    <div class="message">
      <span class="for-readers">You said: </span>
      {attachments.length > 0 && <SentFiles conversationId={id} cursor={cursor} attachments={attachments} />}
      <div class="line">
        <button
          type="button"
          ref={edit}
          class="icon edit"
          aria-label="Edit"
          title="Edit"
          // Its coming and going with every turn is no news for a screen reader.
          aria-live="off"
          disabled={!canBranch}
          onClick={() => setEditing('open')}
        >
          <Icon name="edit" />
        </button>
        <Said text={text} />
      </div>
      {isQueued && isBusy && <p class="delivery">Received. The assistant reads it next.</p>}
    </div>
  );
}

const DELAY_MS = 3_000;

export function PendingMessage({ message }: { message: Outgoing }) {
  const { takeBack } = useChat();
  const { text, files, failure, turnId, key } = message;
  const isDelayed = useHasLasted(key, DELAY_MS);
  const delayed = turnId
    ? 'Received. It will be answered as soon as the assistant is back.'
    : 'Still sending. We keep trying, so there is no need to write it again.';
  return (
    <div class="message pending">
      <HeldFiles files={files} />
      <Said text={text} />
      <p class={failure ? 'delivery failed' : 'delivery'} role="status">
        {failure ? `Not sent. ${failure} ` : isDelayed ? delayed : 'Sending…'}
        {failure && (
          <Action class="link" run={() => takeBack(message)}>
            Take it back to edit
          </Action>
        )}
      </p>
    </div>
  );
}

export function Regenerate({ message }: { message: MessageItem }) {
  const { branch } = useChat();
  const { busy, report, submit } = useSubmission();
  return (
    <div class="regenerate">
      <Action class="link" off={busy} run={() => submit({}, (headers) => branch(message, message.text, headers))}>
        <Icon name="again" /> Answer again
      </Action>
      {report && <Reported report={report} />}
    </div>
  );
}
