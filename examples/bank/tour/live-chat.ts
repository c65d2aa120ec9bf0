import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { intro, log } from '@clack/prompts';
import { startBank } from '../backend/bank.ts';
import { setStage } from './stage.ts';

const CLI = fileURLToPath(new URL('dist/cli/main.js', import.meta.resolve('steadyhand/package.json')));
const EXAMPLE = fileURLToPath(new URL('..', import.meta.url));

export async function liveChat(): Promise<void> {
  if (existsSync('.env')) process.loadEnvFile();
  if (!process.env.ANTHROPIC_API_KEY?.trim() && !process.env.ANTHROPIC_AUTH_TOKEN?.trim()) {
    throw new Error(
      '--live needs a key for the Claude API. Set ANTHROPIC_API_KEY, in the environment or in .env.\n' +
        'For the tour, whose model is scripted, run `npm start`.',
    );
  }
  intro('Steadyhand: the bank example, on real Claude');
  const bank = await startBank();
  const stage = await setStage(bank);
  try {
    await stage.startWorker();
    log.info(`Temporal UI: ${stage.uiUrl}`);
    log.info(
      'You are Ada, and the money is not real. Try "What did I spend lately?" or "Pay City Power $89".\n' +
        'A transfer above $1,000 also needs a payments officer. Be one in another terminal:\n' +
        `npx steadyhand approvals approve ID --as omar --role payments --address ${stage.address}\n`,
    );
    const chat = spawn(process.execPath, [CLI, 'chat', 'bank', '--user', 'ada'], { cwd: EXAMPLE, stdio: 'inherit' });
    process.once('exit', () => chat.kill());
    const [code] = (await once(chat, 'exit')) as [number | null];
    process.exitCode = code ?? 1;
  } finally {
    await stage.close();
    bank.close();
  }
}
