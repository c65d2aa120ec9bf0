import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, relative, resolve } from 'node:path';
import { textOf } from '../../contract/content.ts';
import type { Recording } from '../../testing/replay/format.ts';
import { readRecording, recordConversation } from '../../testing/replay/recording.ts';
import { CommandError } from '../failure.ts';
import { readableConversation } from '../find-conversation.ts';
import { findConfig, loadAgents, loadConfig } from '../load-config.ts';
import type { GlobalOptions } from '../options.ts';
import { print, printJson, warn } from '../output.ts';
import { shellWord } from '../terminal-text.ts';
import { withClient } from '../with-client.ts';
import { caseSource, leftOut } from './case-source.ts';
import { loadSuite, SUITE_FOLDER } from './load-suite.ts';

interface Options extends GlobalOptions {
  name?: string;
  suite?: string;
  out?: string;
}

const NAME_CHARACTERS = 60;

async function recordingOf(source: string, options: Options): Promise<Recording> {
  if (existsSync(source) || /\.json$/i.test(source)) return readRecording(source);
  const folder = mkdtempSync(join(tmpdir(), 'steadyhand-'));
  const file = join(folder, 'recording.json');
  try {
    await withClient(options, async (client) => recordConversation(await readableConversation(client, source), file));
    return await readRecording(file);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** The file that the case builds on, and its agents. */
async function baseOf(options: Options) {
  if (options.suite) {
    const file = resolve(options.suite);
    return { kind: 'suite', file, folder: dirname(file), agents: (await loadSuite(file, options)).agents } as const;
  }
  const loaded = await loadConfig(options);
  const folder = join(loaded.directory, SUITE_FOLDER);
  return { kind: 'config', file: String(findConfig(options)), folder, agents: await loadAgents(loaded) } as const;
}

const start = (text: string): string => [...text].slice(0, NAME_CHARACTERS).join('');

const fileNameOf = (name: string): string =>
  start(name.normalize('NFC').toLowerCase())
    .replace(/[^\p{L}\p{N}]+/gu, '-')
    .replace(/^-|-$/g, '') || 'case';

export async function addCase(source: string, options: Options): Promise<void> {
  const [recording, base] = [await recordingOf(source, options), await baseOf(options)];
  const first = recording.steps.find((step) => step.type === 'message');
  if (!first) throw new CommandError('invalid_argument', `${source} has no message from the user. Choose another.`);
  const agent = base.agents.find(({ name }) => name === recording.agent);
  if (!agent) {
    const problem = `${source} is with the agent ${JSON.stringify(recording.agent)}, which ${base.file} lacks.`;
    throw new CommandError('invalid_argument', `${problem} Name the right file with --config or --suite.`);
  }
  const name = options.name ?? (start(textOf(first.content).trim().replace(/\s+/g, ' ')).trim() || source);
  const file = resolve(options.out ?? join(base.folder, `${fileNameOf(name)}.eval.ts`));
  if (existsSync(file))
    throw new CommandError(
      'invalid_argument',
      `${file} exists. Give the case another --name, or the file another --out.`,
    );
  const path = `./${relative(dirname(file), base.file).replaceAll('\\', '/')}`.replace(/^\.\/(?=\.\.\/)/, '');
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, caseSource(recording, { name, tools: agent.tools, base: { kind: base.kind, path } }));

  const missing = leftOut(recording, agent.tools);
  if (missing.length > 0) warn('left_out', `The case leaves out ${missing.join('; ')}.`, options);
  if (options.json) return printJson({ name, file });
  const shown = shellWord(relative('.', file));
  print(`Wrote ${shown}. It holds the user, messages and arguments in clear, so read it before you commit it.`);
  print(`Run it with: steadyhand eval ${shown}`);
}
