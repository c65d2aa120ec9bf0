import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { CHECKOUT } from './installed-project.ts';
import { eventually, poll } from './poll.ts';

const page = readFileSync(join(CHECKOUT, 'docs/tutorial.md'), 'utf8').replaceAll('\r\n', '\n');
const BLOCKS = [...page.matchAll(/^```(\w+) title="(.*)"\n([\s\S]*?)\n```/gm)];
const NO_KEY = { ANTHROPIC_API_KEY: undefined, ANTHROPIC_AUTH_TOKEN: undefined, ANTHROPIC_BASE_URL: undefined };

function patched(text, diff) {
  const without = (hunk, sign) =>
    hunk
      .split('\n')
      .filter((line) => !line.startsWith(sign))
      .map((line) => line.slice(1))
      .join('\n');
  return diff.split('\n@@\n').reduce((before, hunk) => {
    expect(before).toContain(without(hunk, '+'));
    return before.replace(without(hunk, '+'), () => without(hunk, '-'));
  }, text);
}

/** `…` on the page stands for any text. */
const shown = (text) => new RegExp(text.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&').replace(/ ?… ?/g, '[^]*'));

/** Runs `steadyhand dev`, and makes the requests that its chat page and its inbox make. */
async function startDev(app) {
  const args = ['dev', '--port', '0', '--ui-port', '0'];
  const env = { ...process.env, ...NO_KEY, STEADYHAND_WORKFLOW_BUNDLE: undefined };
  const child = spawn(join(app.folder, 'node_modules/.bin/steadyhand'), args, { cwd: app.folder, env });
  const ended = once(child, 'close');
  onTestFinished(() => child.kill() && ended);
  let printed = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (printed += text));
  await poll(() => printed).toContain('Ready.');
  expect(printed).toContain('SCRIPTED, not Claude');
  const [, url] = /HTTP API +(\S+)/.exec(printed);
  for (const path of ['chat', 'inbox']) expect((await fetch(`${url}/${path}`)).status).toBe(200);

  const as = (id) => async (path, body) => {
    const headers = { authorization: `Bearer ${id}`, 'content-type': 'application/json', connection: 'close' };
    const response = await fetch(`${url}/v1/${path}`, {
      headers,
      method: body ? 'POST' : 'GET',
      body: JSON.stringify(body),
    });
    expect(response.status).toBeLessThan(300);
    return response.json();
  };
  const [customer, finance] = [as('dev-customer'), as('dev-finance-1')];
  const chat = `conversations/${(await customer('conversations', { agent: 'support' })).id}`;
  let turnId;
  return {
    async reloading(save) {
      const before = printed.length;
      await save();
      await poll(() => printed.slice(before)).toContain('Reloaded');
    },
    async send(text) {
      ({ turnId } = await customer(`${chat}/messages`, { text }));
    },
    answer: () =>
      eventually(async () => {
        const { messages, status } = await customer(chat);
        expect([status, messages.at(-1)]).toMatchObject(['idle', { role: 'assistant', turnId }]);
        return messages.at(-1).text;
      }),
    async approve(description) {
      await poll(async () => JSON.stringify(await finance('approvals'))).toContain(description);
      const { approvals } = await finance('approvals');
      const decided = await finance(`approvals/${encodeURIComponent(approvals[0].id)}/decision`, {
        verdict: 'approve',
      });
      expect(decided.outcome).toBe('approved');
    },
  };
}

/** Does what each titled block of the tutorial says, in a project that has the package. Returns the titles. */
export async function followTutorial(app) {
  let dev;
  for (const [, language, title, text] of BLOCKS) {
    if (language === 'ts') await app.write(title, `${text}\n`);
    else if (language === 'diff')
      await dev.reloading(async () => app.write(title, patched(await app.read(title), text)));
    else if (title === 'inbox') await dev.approve(text);
    else if (title === 'checks') {
      for (const [, bin, ...args] of text.split('\n').map((line) => line.split(' ')))
        await app.run(`node_modules/.bin/${bin}`, args, NO_KEY);
    } else {
      dev ??= await startDev(app);
      for (const exchange of text.split(/\n(?=> )/)) {
        const [, message, answer] = /^(?:> (.*)\n?)?([\s\S]*)/.exec(exchange);
        if (message) await dev.send(message);
        if (answer) expect(await dev.answer()).toMatch(shown(answer));
      }
    }
  }
  return BLOCKS.map(([, , title]) => title);
}
