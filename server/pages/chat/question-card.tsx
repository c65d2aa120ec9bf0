import { useState } from 'preact/hooks';
import { questionOf } from '../../../contract/waiting.ts';
import { post, route } from '../api.ts';
import { Action, Reported, useSubmission } from '../submission.tsx';
import { Prose } from '../text.tsx';
import type { QuestionItem } from './timeline.ts';

export function QuestionCard({ call, outcome }: QuestionItem) {
  const { question, choices } = questionOf(call);
  const { busy, report, submit } = useSubmission();
  const [text, setText] = useState('');
  const answer = (result: string) =>
    submit({ result }, () => post(route`v1/calls/${call.completionId}/completion`, { result }).then(() => undefined));
  return (
    <section class={outcome ? 'card' : 'card open'} aria-label="Question">
      <p>
        <Prose text={question} />
      </p>
      {!outcome && !choices && (
        <textarea aria-label="Answer" rows={2} value={text} onInput={(event) => setText(event.currentTarget.value)} />
      )}
      {!outcome && (
        <div class="actions">
          {choices?.map((choice) => (
            <Action key={choice} off={busy} run={() => answer(choice)}>
              <Prose text={choice} />
            </Action>
          )) ?? (
            <Action class="primary" off={busy || !text.trim()} run={() => answer(text)}>
              Answer
            </Action>
          )}
        </div>
      )}
      {report && !outcome && <Reported report={report} />}
    </section>
  );
}
