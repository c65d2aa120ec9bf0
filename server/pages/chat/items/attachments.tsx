import { useEffect, useRef, useState } from 'preact/hooks';
import type { AttachedFile } from '../../../../client/events/attachments.ts';
import { Action, Reported, useSubmission } from '../../submission.tsx';
import { Icon } from '../icons.tsx';
import { addressOf, type FileData, filesOfMessage, isImage } from '../state/files.ts';

const nameOf = (file: Partial<FileData>): string => file.name ?? (isImage(file) ? 'Picture' : 'Document');

function Picture({ file }: { file: FileData }) {
  const [address, setAddress] = useState<string | undefined>(undefined);
  useEffect(() => {
    const made = addressOf(file);
    setAddress(made);
    return () => URL.revokeObjectURL(made);
  }, [file.data]);
  return address ? <img src={address} alt="" /> : null;
}

function FileFace({ file }: { file: Partial<FileData> }) {
  return (
    <>
      {file.data && isImage(file) ? <Picture file={file as FileData} /> : <Icon name="file" />}
      <bdi class="one-line">{nameOf(file)}</bdi>
    </>
  );
}

/** Files that the page holds: in the draft, or on their way. */
export function HeldFiles({ files, remove }: { files: FileData[]; remove?(file: FileData): void }) {
  if (files.length === 0) return null;
  return (
    <ul class="files" aria-label="Files">
      {files.map((file, index) => (
        <li key={index} class="file">
          <FileFace file={file} />
          {remove && (
            <button type="button" class="icon" aria-label={`Remove ${nameOf(file)}`} onClick={() => remove(file)}>
              <Icon name="close" />
            </button>
          )}
        </li>
      ))}
    </ul>
  );
}

function save(file: FileData): void {
  const href = addressOf(file);
  Object.assign(document.createElement('a'), { href, download: nameOf(file) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** A sent message's files. Their bytes are fetched when a picture comes into view, or when one is asked for. */
export function SentFiles(props: { conversationId: string; cursor: number; attachments: AttachedFile[] }) {
  const { conversationId, cursor, attachments } = props;
  const [files, setFiles] = useState<Partial<FileData>[] | undefined>(undefined);
  const { report, submit } = useSubmission();
  const list = useRef<HTMLUListElement>(null);
  async function load() {
    const found = files ?? (await filesOfMessage(conversationId, cursor));
    setFiles(found);
    return found;
  }
  useEffect(() => {
    if (files || !list.current || !attachments.some(isImage)) return;
    // Without its bytes, a picture shows as any other file does.
    const observer = new IntersectionObserver(([entry]) => entry?.isIntersecting && load().catch(() => {}));
    observer.observe(list.current);
    return () => observer.disconnect();
  }, [files]);

  const download = (index: number) =>
    submit({ index }, async () => {
      const file = (await load())[index];
      if (file?.data === undefined) return { tone: 'neutral', text: 'This file cannot be downloaded here.' };
      save(file as FileData);
      return undefined;
    });

  return (
    <>
      <ul class="files" aria-label="Files" ref={list}>
        {attachments.map((attachment, index) => (
          <li key={index}>
            <Action class="file" run={() => download(index)}>
              <span class="for-readers">Download </span>
              <FileFace file={files?.[index] ?? attachment} />
            </Action>
          </li>
        ))}
      </ul>
      {report && <Reported report={report} />}
    </>
  );
}
