import { useRef, useState } from 'preact/hooks';
import type { WorkerNames } from '../../../../contract/inquiries.ts';
import { type Pause, type PauseScope, whyPauseMisses } from '../../../../contract/pauses.ts';
import { get, type Me, post, route } from '../../api.ts';
import { useLoaded } from '../../polling.ts';
import { Stale } from '../../states.tsx';
import { Action, Reported, useSubmission } from '../../submission.tsx';
import { Exact } from '../../text.tsx';
import { Confirmation } from '../confirmation.tsx';
import { Act } from '../outcome.tsx';
import { NotLoaded } from '../waiting-states.tsx';
import { LineField, Sheet } from './sheet.tsx';

type ShownPause = Pause & { own: boolean };

const describeScope = ({ tool, agent, tenant }: PauseScope): string =>
  `${tool ? `calls of ${tool}` : 'all calls'}${agent ? ` by the agent ${agent}` : ''} ${tenant ? `for ${tenant}` : 'for everyone'}`;

const capitalized = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

interface ActionProps {
  busy: boolean;
  act(path: string, body: object, done: string): Promise<boolean>;
}

function NewPause({ me, busy, act }: ActionProps & { me: Me }) {
  const [[tool, setTool], [agent, setAgent], [reason, setReason]] = [useState(''), useState(''), useState('')];
  const [reviewed, setReviewed] = useState('');
  // Pausing needs no worker, so it goes on without these names.
  const agents = useLoaded('agents', 60_000, () => get<Pick<WorkerNames, 'agents'>>('v1/agents')).value?.agents;
  const scope = { tool: tool.trim() || undefined, agent: agent.trim() || undefined };
  const text = describeScope({ ...scope, tenant: me.user.tenant });
  const miss = agents && whyPauseMisses(scope, agents);
  const isTooWide = !(scope.tool ?? scope.agent ?? me.user.tenant);

  async function pause() {
    if (!(await act('v1/pauses', { ...scope, reason }, `Paused ${text}. That holds within 5 seconds.`))) return;
    for (const clear of [setTool, setAgent, setReason, setReviewed]) clear('');
  }

  return (
    <section class="panel" aria-label="New pause">
      <h2>New pause</h2>
      <div class="fields">
        <LineField
          label="Tool"
          placeholder="Any tool"
          value={tool}
          onInput={setTool}
          suggestions={agents?.flatMap(({ tools }) => tools.map(({ name }) => name))}
        />
        <LineField
          label="Agent"
          placeholder="Any agent"
          value={agent}
          onInput={setAgent}
          suggestions={agents?.map(({ name }) => name)}
        />
        <LineField label="Reason" placeholder="For other operators" value={reason} onInput={setReason} />
      </div>
      <div class="actions">
        <Action class="danger" off={busy || isTooWide} run={() => setReviewed(text)}>
          Pause…
        </Action>
      </div>
      {reviewed === text && (
        <Confirmation title="Confirm the pause">
          <p>
            This stops <Exact text={text} />. They are refused, even approved ones, and lifting the pause does not run
            them.
          </p>
          {miss && <p class="report warn">It would stop nothing at present. {miss}</p>}
          <div class="actions">
            <Action class="primary" off={busy} run={pause}>
              Pause now
            </Action>
            <Action run={() => setReviewed('')}>Cancel</Action>
          </div>
        </Confirmation>
      )}
    </section>
  );
}

function PauseItem({ pause, busy, act }: ActionProps & { pause: ShownPause }) {
  const [isLifting, setLifting] = useState(false);
  const [reason, setReason] = useState('');
  const { id, own, lifted } = pause;
  const text = describeScope(pause);
  const who = (operator?: { id: string }) => operator?.id ?? 'An operator outside your tenant';
  return (
    <li class="entry">
      <div class="entry-head">
        <strong>
          <Exact text={capitalized(text)} />
        </strong>
        {own && !lifted && (
          <Action class="quiet" run={() => setLifting(!isLifting)}>
            {isLifting ? 'Keep it' : 'Lift…'}
          </Action>
        )}
      </div>
      <ul class="votes">
        <Act who={who(pause.operator)} did="paused" at={pause.at} words={pause.reason} />
        {lifted && <Act who={who(lifted.operator)} did="lifted" at={lifted.at} words={lifted.reason} />}
      </ul>
      {isLifting && !lifted && (
        <Confirmation title="Let these calls run again">
          <LineField label="Why it is safe" placeholder="Optional" value={reason} onInput={setReason} />
          <div class="actions">
            <Action
              class="primary"
              off={busy}
              run={() => act(route`v1/pauses/${id}/lift`, { reason }, `Lifted the pause of ${text}.`)}
            >
              Lift now
            </Action>
          </div>
        </Confirmation>
      )}
    </li>
  );
}

export function Pauses({ me }: { me: Me }) {
  const { value, ...polling } = useLoaded('pauses', 5000, () => get<{ pauses: ShownPause[] }>('v1/pauses'));
  const { busy, report, submit } = useSubmission();
  const result = useRef<HTMLDivElement>(null);

  async function act(path: string, body: object, text: string) {
    let isDone = false;
    await submit(body, async () => {
      await post(path, body);
      isDone = true;
      polling.refresh();
      result.current?.focus();
      return { tone: 'good', text };
    });
    return isDone;
  }

  const listOf = (pauses: ShownPause[]) => (
    <ul>
      {pauses.map((one) => (
        <PauseItem key={one.id} pause={one} busy={busy} act={act} />
      ))}
    </ul>
  );
  const [active = [], lifted = []] = [false, true].map((is) => value?.pauses.filter((one) => !!one.lifted === is));
  return (
    <Sheet title="Pauses" lead="Stop a tool or an agent within seconds, with no deploy.">
      <div class="sheet-result" tabIndex={-1} ref={result}>
        <Reported report={report} />
      </div>
      <section class="panel" aria-label="Active pauses">
        <h2>Active</h2>
        {!value ? (
          <NotLoaded {...polling} />
        ) : active.length > 0 ? (
          listOf(active)
        ) : (
          <p class="muted">Nothing is paused.</p>
        )}
      </section>
      <NewPause me={me} busy={busy} act={act} />
      {lifted.length > 0 && (
        <section class="panel" aria-label="Lifted pauses">
          <h2>Lifted lately</h2>
          {listOf(lifted)}
        </section>
      )}
      {value && <Stale error={polling.error} />}
    </Sheet>
  );
}
