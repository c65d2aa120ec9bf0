// Writes a recording as the source of a suite with one case. Every value in it is a quoted literal.
import { inspect } from 'node:util';
import { blocksOf, type Content, isRecord, textOf } from '../../contract/content.ts';
import { subAgentOf } from '../../definitions/agent.ts';
import type { Tool } from '../../definitions/tool.ts';
import type { RecordedStep, Recording, StepOf } from '../../testing/replay/format.ts';
import { holdsMask } from '../../testing/replay/secrets.ts';

export interface CaseOrigin {
  name: string;
  /** The agent's tools as they are now. */
  tools: readonly Tool[];
  /** What the file imports, and from where. */
  base: { kind: 'config' | 'suite'; path: string };
}

const NEVER_RAN = ['rejected', 'denied', 'expired', 'not_run'];

const literal = (value: unknown): string =>
  inspect(JSON.parse(JSON.stringify(value)), {
    depth: null,
    maxArrayLength: null,
    maxStringLength: null,
    breakLength: Number.POSITIVE_INFINITY,
    compact: Number.POSITIVE_INFINITY,
  });

const ofType = <Type extends RecordedStep['type']>(steps: RecordedStep[], type: Type) =>
  steps.filter((step): step is StepOf<Type> => step.type === type);

const simplest = (content: Content): Content =>
  blocksOf(content).every(({ type }) => type === 'text') ? textOf(content) : content;

const indent = (lines: string[]): string[] => lines.map((line) => `  ${line}`);

const list = (key: string, items: string[]): string[] =>
  items.length === 0 ? [] : [`${key}: [`, ...indent(items.map((item) => `${item},`)), '],'];

const withoutMasked = (input: unknown): object =>
  Object.fromEntries(Object.entries(isRecord(input) ? input : {}).filter(([, value]) => !holdsMask(value)));

/** A tool that people always approved is approved. If they also denied it, only the arguments that they approved are. */
function decide(steps: RecordedStep[]): string[] {
  const denied = ofType(steps, 'decision').filter(({ verdict }) => verdict === 'deny');
  const votes = ofType(steps, 'decision').filter(({ callId }) => !denied.some((one) => one.callId === callId));
  const conditions = votes.map(({ tool, callId }) => {
    const { input = {} } = ofType(steps, 'approval').find((one) => one.callId === callId) ?? {};
    const isMixed = denied.some((one) => one.tool === tool);
    return `approval.tool === ${literal(tool)}${isMixed ? ` && isDeepStrictEqual(approval.input, ${literal(input)})` : ''}`;
  });
  const approves = [...new Set(conditions)].join(' || ');
  return approves ? [`decide: (approval) => (${approves} ? 'approve' : 'deny'),`] : [];
}

function completions(steps: RecordedStep[], tools: CaseOrigin['tools']): string[] {
  const completed = ofType(steps, 'result').filter(({ wait }) => wait === 'completed');
  const kindOf = (tool: string) => tools.find(({ name }) => name === tool)?.answering?.kind;
  const answers = completed.filter(({ tool, outcome }) => kindOf(tool) === 'question' && outcome === 'ok');
  const jobs = new Map(completed.filter(({ tool }) => kindOf(tool) !== 'question').map((step) => [step.tool, step]));
  const branches = [...jobs].map(([tool, { outcome, content }]) => {
    const given = outcome === 'ok' ? { result: asReturned(simplest(content)) } : { error: textOf(content) };
    return `if (tool === ${literal(tool)}) return ${literal(given)};`;
  });
  return [
    ...list(
      'answers',
      answers.map(({ content }) => literal(textOf(content))),
    ),
    ...(jobs.size > 0 ? ['complete({ tool }) {', ...indent([...branches, 'return undefined;']), '},'] : []),
  ];
}

/** The model read an object as JSON, and a client tool's schema wants the object. */
function asReturned(content: Content): unknown {
  try {
    return typeof content === 'string' && /^[[{]/.test(content) ? JSON.parse(content) : content;
  } catch {
    return content;
  }
}

/** A model may look things up in other ways, so reads are checked only where nothing was written. */
function assertions(steps: RecordedStep[], tools: CaseOrigin['tools']): string[] {
  const results = ofType(steps, 'result');
  const done = results.filter(({ outcome }) => outcome === 'ok');
  const writes = tools.filter(({ effect }) => effect !== 'read').map(({ name }) => name);
  const hasWritten = done.some(({ tool }) => writes.includes(tool));
  const reads = hasWritten ? [] : done.map(({ tool }) => `await assertCalled(conversation, ${literal(tool)});`);
  const ofWrites = writes.flatMap((tool) => {
    const [own, called] = [done.filter((one) => one.tool === tool), `assertCalled(conversation, ${literal(tool)}`];
    const mayHaveRun = results.some((one) => one.tool === tool && !NEVER_RAN.includes(one.outcome));
    if (!mayHaveRun) return `await assertNotCalled(conversation, ${literal(tool)});`;
    // The model words a sub-agent's task or a hand-off's reason afresh each time.
    const isFreeText = tools.some((one) => one.name === tool && (one.builtIn || one.subAgent));
    const inputs = (isFreeText ? [] : own).map(
      ({ input }) => `await ${called}, ${literal({ input: withoutMasked(input) })});`,
    );
    return [...inputs, `await ${called}, { times: ${own.length} });`];
  });
  return [...new Set([...reads, ...ofWrites])];
}

function scriptStep({ content }: StepOf<'reply'>): string[] {
  const blocks = blocksOf(content).flatMap((block) => {
    if (block.type === 'tool_use') return `call(${literal(block.name)}, ${literal(block.input ?? {})})`;
    return block.type === 'text' ? literal(block.text) : [];
  });
  return blocks.length > 1 ? [`[${blocks.join(', ')}]`] : blocks;
}

export function caseSource({ agent, user, steps }: Recording, { name, tools, base }: CaseOrigin): string {
  const messages = ofType(steps, 'message').map(({ content, context }) =>
    literal(context ? { content: simplest(content), context } : simplest(content)),
  );
  const [checks, decision] = [assertions(steps, tools), decide(steps)];
  const body = [
    `name: ${literal(name)},`,
    `agent: ${literal(agent)},`,
    `user: ${literal(user)},`,
    ...list('messages', messages),
    ...decision,
    ...completions(steps, tools),
    ...(checks.length > 0 ? ['async check({ conversation }) {', ...indent(checks), '},'] : []),
    ...list('script', ofType(steps, 'reply').flatMap(scriptStep)),
  ];
  const used = ['assertCalled', 'assertNotCalled', 'call'].filter((one) =>
    body.some((line) => line.includes(`${one}(`)),
  );
  return [
    ...(decision.join().includes('isDeepStrictEqual(') ? ["import { isDeepStrictEqual } from 'node:util';"] : []),
    `import { ${[...used, 'defineEval'].join(', ')} } from 'steadyhand/testing';`,
    `import ${base.kind} from ${literal(base.path)};`,
    '',
    '// Written from a recorded conversation. Loosen the checks where other arguments would do as well.',
    'export default defineEval({',
    ...indent([
      base.kind === 'suite' ? '...suite,' : 'config,',
      'cases: [',
      ...indent(['{', ...indent(body), '},']),
      '],',
    ]),
    '});\n',
  ].join('\n');
}

/** What happened in the recording that the case does not do again. */
export function leftOut({ steps }: Recording, tools: CaseOrigin['tools']): string[] {
  const subAgents = tools.filter(subAgentOf).map(({ name }) => name);
  const has = (test: (step: RecordedStep) => unknown, what: string) => (steps.some(test) ? [what] : []);
  return [
    ...has((step) => step.type === 'told', 'events from the backend'),
    ...has((step) => step.type === 'staff_message' || step.type === 'handed_back', 'what staff did'),
    ...has((step) => step.type === 'decision' && step.input !== undefined, "approvers' edits"),
    ...has((step) => step.type === 'withdrawal', 'withdrawals'),
    ...has((step) => step.type === 'message' && step.steers, 'the timing of steering messages'),
    ...has((step) => step.type === 'end' && step.status === 'interrupted', 'interrupts'),
    ...has(
      (step) => step.type === 'result' && subAgents.includes(step.tool),
      "sub-agents' calls, approvals and replies",
    ),
    ...has(holdsMask, 'secret values, which read [secret]'),
  ];
}
