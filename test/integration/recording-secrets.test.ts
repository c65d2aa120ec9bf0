import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { call, recordConversation, replayConversation, testAgent } from 'steadyhand/testing';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { z } from 'zod';
import { agent, finance, tool } from '../support/agents.ts';

const folder = mkdtempSync(join(tmpdir(), 'steadyhand-secrets-'));
const [masked, clear] = ['masked', 'clear'].map((name) => join(folder, `${name}.json`));
const SECRETS = ['4111111111111111', '73519', '20846', 'ab"c', '950000', '61177'];

const bank = (note = z.string()) =>
  agent([
    tool('cards', { run: () => ({ number: '4111111111111111' }) }),
    tool('set_pin', {
      effect: 'write',
      inputSchema: z.object({ card: z.object({ number: z.string() }), pin: z.string().regex(/^\d{5}$/), note }),
      secret: ['card', 'pin'],
      sources: { 'card.number': ['cards'] },
      run: ({ pin }) => `The PIN is now ${pin}.`,
    }),
    tool('set_salary', {
      effect: 'write',
      inputSchema: z.object({ cents: z.int(), year: z.int() }),
      secret: ['cents'],
      approval: { by: { role: 'finance' }, when: ({ cents }) => cents > 900_000 },
    }),
  ]);

beforeAll(async () => {
  const setPin = (pin) => call('set_pin', { card: { number: '4111111111111111' }, pin, note: 'Asked for' });
  const setSalary = (cents) => call('set_salary', { cents, year: 2030 });
  const script = [
    call('cards'),
    [setPin('73519'), setPin('ab"c')],
    [setPin('20846'), setSalary(61_177)],
    setSalary(950_000),
    'It is 20846 now.',
  ];
  await using env = await testAgent(bank(), { script });
  const chat = await env.start();
  const turn = await chat.send('Set my PIN to 73519, no, to 20846.');
  const [{ id }] = await env.waitForApprovals(chat);
  await env.client.approvals.decide(id, {
    verdict: 'approve',
    approver: finance(),
    input: { cents: 950_000, year: 2031 },
  });
  await turn.result();
  await recordConversation(chat, masked);
  await recordConversation(chat, clear, { maskSecrets: false });
});
afterAll(() => rmSync(folder, { recursive: true }));

test('secret arguments are masked wherever they appear, unless that is turned off', () => {
  const found = (file) =>
    SECRETS.filter((one) => readFileSync(file, 'utf8').includes(JSON.stringify(one).slice(1, -1)));
  expect([found(masked), found(clear)]).toEqual([[], SECRETS]);
  const { steps } = JSON.parse(readFileSync(masked, 'utf8'));
  expect(steps[0].content).toMatch(/^Set my PIN to \[secret 2\], no, to \[secret \d\]\.$/);
  const outcomes = steps.filter(({ type }) => type === 'result').map(({ outcome }) => outcome);
  expect(outcomes.sort()).toEqual(['ok', 'ok', 'ok', 'ok', 'ok', 'rejected']);
});

test.concurrent('a masked recording replays, though its masks fit neither the schema nor the rule', async () => {
  await expect(replayConversation(bank(), masked)).resolves.toBeUndefined();
});

test.concurrent('a change to an argument that is not secret is still a difference', async () => {
  await expect(replayConversation(bank(z.int()), masked)).rejects.toThrow(/now: +set_pin .* ends as rejected/);
});
