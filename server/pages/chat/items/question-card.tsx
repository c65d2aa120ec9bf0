import { useState } from 'preact/hooks';
import { questionOf } from '../../../../contract/waiting.ts';
import { route } from '../../api.ts';
import { Action, Reported } from '../../submission.tsx';
import { onEnter } from '../focus.ts';
import type { QuestionItem } from '../state/items.ts';
import { useAnswering } from './answering.ts';
import { Said } from './message.tsx';

export function QuestionCard({ call, isOver, answer: given }: QuestionItem) {
  const { question, choices } = questionOf(call);
  const { card, busy, report, answer } = useAnswering();
  const [text, setText] = useState('');
  const send = (result: string) =>
    result.trim() && answer(route`v1/calls/${call.completionId ?? ''}/completion`, { result });
  return (
    <>
      <section class={isOver ? 'card' : 'card open asks'} aria-label="Question" tabIndex={-1} ref={card}>
        <p class="prose" dir="auto">
          {question}
        </p>
        {!isOver && !choices && (
          <textarea
            aria-label="Your answer"
            dir="auto"
            rows={2}
            value={text}
            onInput={(event) => setText(event.currentTarget.value)}
            onKeyDown={(event) => onEnter(event, () => send(text))}
          />
        )}
        {!isOver && (
          <div class="actions">
            {choices?.map((choice) => (
              <Action key={choice} off={busy} run={() => send(choice)}>
                <bdi>{choice}</bdi>
              </Action>
            )) ?? (
              <Action class="primary" off={busy || !text.trim()} run={() => send(text)}>
                Answer
              </Action>
            )}
          </div>
        )}
        {report && !isOver && <Reported report={report} />}
      </section>
      {given !== undefined && (
        <div class="message">
          <Said text={given} />
        </div>
      )}
    </>
  );
}
