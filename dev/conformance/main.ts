import { resolve } from 'node:path';
import { Command } from 'commander';
import { startDevServer } from 'steadyhand/testing';
import { checkAirline } from './airline.ts';
import { checkImports } from './airline-import.ts';
import { readAirline, readRecordings } from './data.ts';
import { checkRecordings } from './recordings.ts';
import { Scoreboard } from './scoreboard.ts';

const program: Command = new Command('npm run conformance --')
  .description('Replays recorded conversations and API responses through Temporal and the Anthropic SDK.')
  .argument('<folder>', 'holds airline/ and recordings/; see docs/conformance.md')
  .option('--only <names>', 'conversations and recordings, with commas between; a final * matches any ending')
  .parse();

// npm runs a script in the package's folder, which need not be where the path was typed.
const folder = resolve(process.env.INIT_CWD ?? '.', program.args[0] as string);
const [airline, recordings] = await Promise.all([readAirline(folder), readRecordings(folder)]).catch((error: Error) =>
  program.error(
    `No conformance data could be read in ${folder}: ${error.message}\n` +
      'Name a folder that holds airline/agent.json, airline/conversations.jsonl and recordings/.',
  ),
);
if (airline.conversations.length === 0 || recordings.length === 0) {
  program.error(`${folder} needs at least one conversation and one recording.`);
}

const { only = '*' } = program.opts<{ only?: string }>();
const patterns = only.split(',').map((pattern) => pattern.trim().toLowerCase());
const matches = (name: string) => (pattern: string) =>
  pattern.endsWith('*') ? name.toLowerCase().startsWith(pattern.slice(0, -1)) : name.toLowerCase() === pattern;
const names = [...airline.conversations.map(({ id }) => id), ...recordings.map(({ name }) => name)];
const unmatched = patterns.find((pattern) => !names.some((name) => matches(name)(pattern)));
if (unmatched !== undefined)
  program.error(`Nothing is named "${unmatched}". Names look like ${names[0]} or ${names.at(-1)}.`);
const wanted = (name: string) => patterns.some(matches(name));

// The run has its own server and builds its own bundle, whatever the shell is set up for.
for (const name of Object.keys(process.env)) {
  if (/^(ANTHROPIC|TEMPORAL)_|^STEADYHAND_(?!TEMPORAL_CLI)/.test(name)) delete process.env[name];
}

console.log('Temporal and the Anthropic SDK are real. The model is scripted from the recordings.');
const board = new Scoreboard();
const server = await startDevServer();
try {
  await checkRecordings(
    recordings.filter(({ name }) => wanted(name)),
    server.address,
    board,
  );
  const conversations = airline.conversations.filter(({ id }) => wanted(id));
  await checkAirline({ ...airline, conversations }, server.address, board);
  await checkImports({ ...airline, conversations }, server.address, board);
} finally {
  await server.stop();
}
console.log(`${board.passed} passed, ${board.failed} failed`);
process.exitCode = board.failed > 0 ? 1 : 0;
