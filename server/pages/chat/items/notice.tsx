import { route } from '../../api.ts';
import { Link } from '../../location.tsx';
import { Action } from '../../submission.tsx';
import { useChat } from '../context.ts';
import type { NextStep, NoticeItem } from '../state/items.ts';

export const NewChat = ({ class: kind }: { class: string }) => (
  <Link href="chat" class={`button ${kind}`}>
    Start a new chat
  </Link>
);

function Next({ step, isLatest }: { step: NextStep; isLatest: boolean }) {
  const { say } = useChat();
  if ('sourceId' in step) return <Link href={route`chat?conversation=${step.sourceId}`}>See the earlier chat</Link>;
  if (!isLatest) return null;
  if ('newChat' in step) return <NewChat class="quiet" />;
  return (
    <Action class="quiet" run={() => say(step.say)}>
      {step.label}
    </Action>
  );
}

export const Notice = ({ notice: { text, next, isTrouble }, isLatest }: { notice: NoticeItem; isLatest: boolean }) => (
  <p class={isTrouble ? 'notice trouble' : 'notice'}>
    <span>{text}</span> {next && <Next step={next} isLatest={isLatest} />}
  </p>
);
