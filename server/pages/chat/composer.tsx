import { useLayoutEffect, useRef } from 'preact/hooks';
import { product } from '../branding.ts';
import { Action, Reported, useSubmission } from '../submission.tsx';
import { focusComposer, onEnter } from './focus.ts';
import { Icon } from './icons.tsx';
import { HeldFiles } from './items/attachments.tsx';
import { ACCEPTED, type FileData, readFile } from './state/files.ts';
import type { Draft } from './state/outbox.ts';

interface Props extends Draft {
  setText(text: string): void;
  setFiles(change: (files: FileData[]) => FileData[]): void;
  isWithStaff: boolean;
  /** Gives false if the same message is on its way already. */
  send(draft: Draft): boolean;
  /** Given while there is something to stop. */
  stop?(): Promise<unknown>;
}

export function Composer({ text, files, setText, setFiles, isWithStaff, send, stop }: Props) {
  const [field, picker] = [useRef<HTMLTextAreaElement>(null), useRef<HTMLInputElement>(null)];
  const { busy, report, setReport, submit } = useSubmission();
  useLayoutEffect(focusComposer, []);

  function sendDraft() {
    // Enter can come before the render that follows the last key.
    const typed = field.current?.value.trim() ?? '';
    if (!field.current || (!typed && files.length === 0)) return;
    const isNew = send({ text: typed, files });
    setReport(isNew ? undefined : { tone: 'neutral', text: 'That message is on its way already.' });
    field.current.value = '';
    setText('');
    setFiles(() => []);
  }

  async function attach(chosen: File[]) {
    const [added, problems] = [[] as FileData[], [] as string[]];
    for (const file of chosen) {
      const read = await readFile(file, [...files, ...added]);
      if ('problem' in read) problems.push(read.problem);
      else added.push(read);
    }
    setFiles((held) => [...held, ...added]);
    setReport(problems.length > 0 ? { tone: 'bad', text: [...new Set(problems)].join('\n') } : undefined);
  }

  function takeFiles(event: Event, given: DataTransfer | null) {
    // Cells copied from a spreadsheet come with a picture of themselves.
    if (
      !given?.files.length ||
      product.fileBytes === 0 ||
      (event.type === 'paste' && given.getData('text/html') && given.getData('text/plain'))
    )
      return;
    event.preventDefault();
    void attach([...given.files]);
  }

  function stopTurn() {
    focusComposer();
    void submit({}, async () => void (await stop?.()));
  }

  return (
    <div class="composer">
      <Reported report={report} />
      <div class="box">
        <HeldFiles
          files={files}
          remove={(file) => {
            setFiles((held) => held.filter((other) => other !== file));
            focusComposer();
          }}
        />
        {product.fileBytes > 0 && (
          <Action class="icon" run={() => picker.current?.click()}>
            <Icon name="attach" />
            <span class="for-readers">Attach files</span>
          </Action>
        )}
        <input
          ref={picker}
          type="file"
          accept={ACCEPTED}
          multiple
          hidden
          onChange={({ currentTarget }) => {
            void attach([...(currentTarget.files ?? [])]);
            currentTarget.value = '';
          }}
        />
        <textarea
          ref={field}
          aria-label="Message"
          placeholder={isWithStaff ? 'Write to our team' : 'Write a message'}
          dir="auto"
          rows={1}
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
          onKeyDown={(event) => onEnter(event, sendDraft)}
          onPaste={(event) => takeFiles(event, event.clipboardData)}
          onDrop={(event) => takeFiles(event, event.dataTransfer)}
        />
        {stop && (
          <Action class="icon stop" off={busy} run={stopTurn}>
            <Icon name="stop" />
            <span class="for-readers">Stop</span>
          </Action>
        )}
        <Action class="icon primary" off={!text.trim() && files.length === 0} run={sendDraft}>
          <Icon name="send" />
          <span class="for-readers">Send</span>
        </Action>
      </div>
    </div>
  );
}
