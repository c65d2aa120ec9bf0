import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { call, testAgent } from 'steadyhand/testing';
import { expect, onTestFinished, test } from 'vitest';
import { agent, tool } from '../support/agents.ts';
import { JWT, tokenFor } from '../support/http-api.ts';
import { CHECKOUT, installedProject, packCheckout, project } from '../support/installed-project.ts';
import { chatClient } from '../support/use-chat.ts';

const NEXT = 'node_modules/next/dist/bin/next';
const NO_TELEMETRY = { NEXT_TELEMETRY_DISABLED: '1' };
const DEPENDENCIES = {
  next: '^16',
  react: '^19',
  'react-dom': '^19',
  ai: '^6',
  '@ai-sdk/react': '^3',
  typescript: '^7',
  '@types/node': '^20',
  '@types/react': '^19',
};
const REST_OF_APP = {
  'app/layout.js': 'export default ({ children }) => <html><body>{children}</body></html>;',
  'app/page.js': 'import { Chat } from "./chat";\nexport default () => <Chat id="a" token="b" />;',
};

/** The samples whose first line names their file. */
async function filesInGuide() {
  const guide = await project(CHECKOUT).read('docs/front-ends.md');
  return Object.fromEntries(
    [...guide.matchAll(/^```\w+\n\/\/ (\S+)\n(.*?)^```/gms)].map(([, name, code]) => [name, code]),
  );
}

async function serve({ folder }, variables) {
  const env = { PATH: process.env.PATH, ...NO_TELEMETRY, ...variables };
  const args = [NEXT, 'start', '--hostname', '127.0.0.1', '--port', '0'];
  const next = spawn(process.execPath, args, { cwd: folder, env, stdio: ['ignore', 'pipe', 'inherit'] });
  const exited = once(next, 'exit');
  onTestFinished(async () => {
    next.kill('SIGKILL');
    await exited;
  });
  let printed = '';
  next.stdout.on('data', (text) => {
    printed += text;
  });
  await expect.poll(() => printed).toContain('Ready');
  return /http:\/\/127\.0\.0\.1:\d+/.exec(printed)[0];
}

test("the guide's Next.js app builds in a new project with no Temporal, and then serves a chat", async () => {
  const folder = await mkdtemp(join(tmpdir(), 'steadyhand-next-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  const app = await installedProject(join(folder, 'app'), await packCheckout(join(folder, 'packed')), DEPENDENCIES);
  const files = await filesInGuide();
  expect(Object.keys(files)).toEqual(['app/api/agents/[...path]/route.ts', 'next.config.mjs', 'app/chat.tsx']);
  for (const [name, code] of Object.entries({ ...files, ...REST_OF_APP })) await app.write(name, code);
  // A route that connected while it was built would fail on this address.
  const built = await app.run('node', [NEXT, 'build'], { ...NO_TELEMETRY, TEMPORAL_ADDRESS: '127.0.0.1:0' });
  expect(built).toContain('/api/agents/[...path]');

  const env = await testAgent(agent([tool('look')], { name: 'support' }), {
    script: [call('look'), 'It has shipped.'],
  });
  onTestFinished(() => env.close());
  const url = await serve(app, {
    TEMPORAL_ADDRESS: process.env.STEADYHAND_TEST_ADDRESS,
    TEMPORAL_TASK_QUEUE: env.client.taskQueue,
    JWT_SECRET: JWT.secret,
  });
  expect(await (await fetch(url)).text()).toContain('aria-label="Message"');
  expect((await fetch(`${url}/api/agents/v1/me`)).status).toBe(401);
  const headers = {
    authorization: `Bearer ${await tokenFor({ id: 'c-1', iss: 'https://id.example', aud: 'agents' })}`,
  };
  const page = chatClient(`${url}/api/agents`, { transport: { headers } });
  await page.sendMessage({ text: 'Where is my order?' });
  expect([page.error, page.lastMessage.parts.at(-1)]).toMatchObject([undefined, { text: 'It has shipped.' }]);
});
