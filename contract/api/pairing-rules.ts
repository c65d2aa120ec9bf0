import { type BlockAtPath, blocksOf, type Fields, isServerResult } from './wire.ts';

interface Run {
  role: unknown;
  path: string;
  blocks: BlockAtPath[];
}

/** Calls that lack a result, results that lack a call, and anything sent in between. */
export function* pairingProblems(messages: Fields[]): Generator<string> {
  const runs = runsOf(messages);
  yield* duplicateIds(runs);
  yield* clientCallProblems(runs);
  yield* serverCallProblems(runs);
}

/** The API joins neighbouring messages of one role. */
function runsOf(messages: Fields[]): Run[] {
  const runs: Run[] = [];
  for (const [index, { role, content }] of messages.entries()) {
    let run = runs.at(-1);
    if (!run || run.role !== role) {
      run = { role, path: `messages.${index}`, blocks: [] };
      runs.push(run);
    }
    for (const [position, block] of blocksOf(content).entries()) {
      run.blocks.push({ block, path: `messages.${index}.content.${position}` });
    }
  }
  return runs;
}

function* duplicateIds(runs: Run[]): Generator<string> {
  const seen = new Set<unknown>();
  for (const { block, path } of runs.flatMap((run) => run.blocks)) {
    if (block.type !== 'tool_use' && !isServerCall(block)) continue;
    if (seen.has(block.id)) yield `${path}: \`tool_use\` ids must be unique`;
    seen.add(block.id);
  }
}

function* clientCallProblems(runs: Run[]): Generator<string> {
  const running = new Set<unknown>();
  // One step past the end, where the last message's calls find no results.
  for (let index = 0; index <= runs.length; index++) {
    const previous = runs[index - 1];
    const calls = new Set(
      previous?.blocks.filter(({ block }) => block.type === 'tool_use').map(({ block }) => block.id),
    );
    const unanswered = new Set(calls);
    const answered = new Set<unknown>();
    let leading = true;
    for (const { block, path } of runs[index]?.blocks ?? []) {
      leading &&= block.type === 'tool_result';
      if (block.type !== 'tool_result') continue;
      const id = block.tool_use_id;
      if (answered.has(id)) {
        yield `${path}: each tool_use must have a single result. Found multiple \`tool_result\` blocks with id: ${id}`;
      } else if (!calls.has(id) && !running.has(id)) {
        yield `${path}: unexpected \`tool_use_id\` found in \`tool_result\` blocks: ${id}. ` +
          'Each `tool_result` block must have a corresponding `tool_use` block in the previous message.';
      }
      answered.add(id);
      if (leading) unanswered.delete(id);
      if (block.status === 'running') running.add(id);
      else running.delete(id);
    }
    if (unanswered.size > 0) {
      yield `${previous?.path}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after: ` +
        `${[...unanswered].join(', ')}. ` +
        'Each `tool_use` block must have a corresponding `tool_result` block in the next message.';
    }
  }
}

function* serverCallProblems(runs: Run[]): Generator<string> {
  const open = new Map<unknown, BlockAtPath>();
  const seen = new Set<unknown>();
  for (const { role, blocks } of runs) {
    for (const { block, path } of blocks) {
      if (isServerCall(block)) {
        open.set(block.id, { block, path });
        seen.add(block.id);
      } else if (isServerResult(block)) {
        open.delete(block.tool_use_id);
        if (seen.has(block.tool_use_id)) continue;
        yield `${path}: unexpected \`tool_use_id\` found in \`${block.type}\` blocks: ${block.tool_use_id}. ` +
          `Each \`${block.type}\` block must have a corresponding \`server_tool_use\` block before it.`;
      } else if (role === 'user' && block.type !== 'tool_result') {
        for (const call of open.values()) {
          yield `${call.path}: \`${call.block.name}\` tool use with id \`${call.block.id}\` was found without ` +
            `a corresponding \`${call.block.name}_tool_result\` block`;
        }
        open.clear();
      }
    }
  }
}

const isServerCall = (block: Fields) => block.type === 'server_tool_use' || block.type === 'mcp_tool_use';
