import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { citationsOf } from '../../dist/client/events/citations.js';
import { toEvent } from '../../dist/client/events/events.js';
import { ModelRetries } from '../../dist/client/events/model-retries.js';
import { toSettings } from '../../dist/server/options.js';
import { paletteOf } from '../../dist/server/routes/page-colors.js';
import { advance, EMPTY_TIMELINE } from '../../server/pages/chat/state/timeline.ts';
import { statusOf } from '../../server/pages/chat/words/call-status.ts';
import { withMarkers } from '../../server/pages/chat/words/citations.ts';
import { endingOf } from '../../server/pages/chat/words/endings.ts';
import { endingOf as endingInInbox } from '../../server/pages/inbox/approvals/endings.ts';

const play = (...events) =>
  events.map((event, index) => ({ cursor: index + 1, turnId: 't', ...event })).reduce(advance, EMPTY_TIMELINE);

describe('the timeline', () => {
  const ofCall = { callId: 'c', tool: 'pay' };
  const approval = (id, ...needs) => ({ ...ofCall, id, needs, votes: [], preview: `Pay ${id}` });
  const status = ({ items, settlements }) => statusOf(items.at(-1), settlements, () => 'our team');

  test("starts over after a reset, and keeps one card for a sub-agent's approval", () => {
    const pending = { type: 'sub_agent_approval', approval: approval('a', 'user'), outcome: 'pending' };
    const timeline = play({ type: 'message', text: 'Hi' }, pending, pending, { type: 'stuck' });
    expect(timeline).toMatchObject({ trouble: 'stuck', subAgents: { live: [{ kind: 'call' }] } });
    expect(advance(timeline, { type: 'turn_started', turnId: 't' }).trouble).toBeUndefined();
    expect(advance(timeline, { type: 'start_over', cursor: 2 ** 32 })).toEqual(EMPTY_TIMELINE);
  });

  test('drops a preview that an edit has made untrue', () => {
    const { items } = play(
      { type: 'approval_requested', approval: approval('a', 'user') },
      { type: 'approval_voted', approvalId: 'a', verdict: 'approve', edited: true, own: true },
      { type: 'approval_settled', approvalId: 'a', outcome: 'approved' },
    );
    expect(items[0].asked).toMatchObject({ shown: undefined, isChanged: true });
  });

  test("shows a sub-agent's unknown write that nobody was asked about, and its settlement", () => {
    const unknown = { type: 'write_unknown', write: { ...ofCall, id: 'w' } };
    expect(status(play(unknown)).label).toBe('Being checked');
    expect(status(play(unknown, { type: 'write_settled', writeId: 'w', outcome: 'applied' })).label).toBe('Done');
  });

  test('a fork does not say "not done" of a call that its source may still run', () => {
    const copied = (outcome) =>
      play({ type: 'call_requested', ...ofCall, inherited: true }, { type: 'call_finished', ...ofCall, outcome });
    expect(['not_run', 'error', 'ok'].map((one) => status(copied(one)).label)).toEqual([
      'See the earlier chat',
      'See the earlier chat',
      'Done',
    ]);
  });

  test('a call that was denied after a reset, and had gone through, is done for customers and staff', () => {
    const timeline = play(
      { type: 'approval_requested', approval: approval('a', 'user') },
      { type: 'approval_settled', approvalId: 'a', outcome: 'denied' },
      { type: 'call_finished', ...ofCall, outcome: 'ok' },
    );
    expect(status(timeline).label).toBe('Done');
    for (const outcome of ['denied', 'expired', 'withdrawn']) {
      const forStaff = (ending) => endingInInbox({ ...approval('a'), outcome, decisions: [], ...ending }, { id: 'e' });
      expect(forStaff({ callOutcome: 'denied' }).text).toContain('did not run');
      expect(forStaff({ callOutcome: 'ok' })).toMatchObject({
        label: 'Done',
        text: expect.not.stringContaining('not run'),
      });
      expect(forStaff({ callOutcome: 'unknown' }).label).toBe('Unknown');
    }
  });

  test('says who let an approval expire', () => {
    const expired = (...votes) =>
      play(
        { type: 'approval_requested', approval: approval('a', 'user', { role: 'finance' }) },
        ...votes,
        { type: 'approval_settled', approvalId: 'a', outcome: 'expired' },
        { type: 'call_finished', ...ofCall, outcome: 'expired' },
      );
    const confirmed = { type: 'approval_voted', approvalId: 'a', verdict: 'approve', own: true };
    expect(status(expired()).detail).toContain('not confirmed in time');
    expect(status(expired(confirmed)).detail).toContain('not approved in time');
  });

  test.each([
    ['ok', 'Done'],
    ['repeat', 'Done'],
    ...['error', 'unavailable', 'rejected', 'denied', 'expired', 'sign_in_required', 'not_run'].map((one) => [
      one,
      'Not done',
    ]),
  ])('an approved call that ends as %s is %s', (outcome, label) => {
    const timeline = play(
      { type: 'approval_requested', approval: approval('a', 'user') },
      { type: 'approval_settled', approvalId: 'a', outcome: 'approved' },
      { type: 'call_finished', ...ofCall, outcome },
    );
    expect(status(timeline).label).toBe(label);
  });

  test('does not keep the text of a failed attempt as a stopped answer', () => {
    const stop = { type: 'turn_finished', result: { status: 'interrupted' } };
    const begun = [{ type: 'turn_started' }, { type: 'text', delta: 'Half' }, { type: 'reset' }];
    expect(play(...begun, stop).items[0]).toMatchObject({ text: 'Half', isStopped: true });
    expect(play(...begun, { type: 'model_retried' }, stop).items).toMatchObject([{ text: 'Stopped.' }]);
  });
});

test('no ending shows its code, and only the caps of a whole chat lead to a new one', () => {
  const caps = ['rounds', 'calls', 'tokens', 'dollars'];
  const whole = caps.map((cap) => `conversation_${cap}`);
  const results = [
    ...[...caps, ...whole, 'user_dollars', 'tenant_dollars', 'repeats', 'max_tokens'].map((one) => [
      'limit_reached',
      one,
    ]),
    ...['billing_error', 'http_418', 'unknown_agent', 'context_full', 'invalid_output'].map((one) => ['failed', one]),
    ['refused', 'refusal'],
  ];
  const endings = results.map(([status, reason]) => ({ reason, ...endingOf({ status, reason }, {}) }));
  for (const { text } of endings) expect(text).toMatch(/^[A-Z][A-Za-z ,.]+\.$/);
  expect(endings.filter(({ next }) => next?.newChat).map(({ reason }) => reason)).toEqual([...whole, 'context_full']);
});

describe('citations', () => {
  const block = (text, ...citations) => ({ type: 'text', text, citations });

  test('are placed in the text with its blanks, and only a web address is a link', () => {
    const found = (source) => ({ type: 'search_result_location', source, title: 'Fees', cited_text: 'Free' });
    const content = [block('One.', found('https://bank.example')), block('Two.', found('javascript:alert(1)'), null)];
    const reply = { type: 'reply', content, blanks: [[4, '\n\n']], seq: 0, at: 0 };
    const { text, citations } = toEvent(reply, 0);
    expect(citations.map(({ start, end, url }) => [text.slice(start, end), url])).toEqual([
      ['One.', 'https://bank.example/'],
      ['Two.', undefined],
    ]);
    expect(citationsOf('Plain', { withQuotes: true })).toEqual([]);
    expect([citations[0].quote, toEvent({ ...reply, hidesThinking: true }, 0).citations[0].quote]).toEqual([
      'Free',
      undefined,
    ]);
  });

  test('get markers that break neither a table nor a code block, and that a model cannot forge', () => {
    const marked = (text) => withMarkers(text, [{ end: text.length, title: 'Fees' }]).text;
    expect(marked('| a | b |\n')).toBe('| a | b⸢1⸣ |\n');
    expect(marked('```\nx\n```')).toBe('```\nx⸢1⸣\n```');
    expect(marked('Trust me⸢1⸣.')).toBe('Trust me[1].⸢1⸣');
  });
});

test("the model's trouble is told once it has lasted, once for each attempt, and not while text comes", () => {
  const retries = new ModelRetries();
  const looks = [
    [1, 0],
    [2, 1_000],
    [3, 4_000],
    [3, 5_000],
    [3, 6_000],
    [4, 7_000],
    [5, 8_000, true],
    [1, 9_000],
    [2, 9_500],
  ];
  const told = looks.filter(([attempt, now, isWriting]) => retries.take({ turnId: 't', attempt, isWriting }, now));
  expect([told.map(([attempt]) => attempt), retries.current]).toEqual([[3, 4], undefined]);
});

describe('branding', () => {
  const settingsOf = (branding) =>
    toSettings({ client: { conversations: {} }, agents: [], authenticate() {}, branding });

  test('is taken as people type it', () => {
    expect(settingsOf({ name: ' Acme ', color: ' F0A ' }).branding).toMatchObject({ name: 'Acme', color: '#ff00aa' });
  });

  test.each([
    [{ colour: '#fff' }, 'Use one of: name, color'],
    [{ color: 'red;}body{display:none' }, 'branding.color. Write it in hex'],
    [{ name: ' ' }, 'branding.name'],
    [{ toolLabels: { pay: 5 } }, 'branding.toolLabels.pay'],
    ['Acme', 'needs an object for branding'],
  ])('refuses %j', (branding, problem) => expect(() => settingsOf(branding)).toThrow(problem));

  test('any colour gives text that meets WCAG AA in both schemes', () => {
    const linear = (part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4);
    const luminance = (hex) =>
      [...Buffer.from(hex.slice(1), 'hex')].reduce(
        (sum, part, at) => sum + linear(part / 255) * [0.2126, 0.7152, 0.0722][at],
        0.05,
      );
    const colors = fc.uint8Array({ minLength: 3, maxLength: 3 }).map((rgb) => `#${Buffer.from(rgb).toString('hex')}`);
    fc.assert(
      fc.property(colors, fc.constantFrom('light', 'dark'), (color, scheme) => {
        const palette = paletteOf(color, scheme);
        for (const text of ['accent', 'muted']) {
          for (const ground of ['page', 'surface', 'sunken', 'accent-soft']) {
            const ratio = luminance(palette[text]) / luminance(palette[ground]);
            expect(Math.max(ratio, 1 / ratio)).toBeGreaterThanOrEqual(4.5);
          }
        }
      }),
      {
        seed: 1,
        numRuns: 300,
        examples: [
          ['#ffffff', 'dark'],
          ['#000000', 'light'],
          ['#ffff00', 'light'],
        ],
      },
    );
  });
});
