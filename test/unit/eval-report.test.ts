import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { defineAgent } from 'steadyhand';
import { defineEval } from 'steadyhand/testing';
import { afterAll, expect, test } from 'vitest';
import { compare, readBaseline } from '../../cli/eval/baseline.ts';
import { junitReport } from '../../cli/eval/junit.ts';
import { toReport } from '../../cli/eval/report.ts';
import { textReport } from '../../cli/eval/text-report.ts';
import { chanceOfDrop, passHat, passHatK } from '../../testing/eval/statistics.ts';

const folder = mkdtempSync(join(tmpdir(), 'steadyhand-baseline-'));
afterAll(() => rmSync(folder, { recursive: true }));

const OUTCOMES = { p: 'passed', f: 'failed', o: 'outage', e: 'error', s: 'stopped' };

/** Each case is a letter for each trial, and a dash for one that never began. */
function reportOf(cases, options = {}, trial = {}) {
  const runs = Object.entries(cases).map(([name, letters]) => ({
    name,
    planned: letters.length,
    results: [...letters.replaceAll('-', '')].map((letter, n) => ({
      ...{ number: n + 1, outcome: OUTCOMES[letter], dollars: 0.1, rounds: 2, seconds: 1 },
      ...trial,
    })),
  }));
  return toReport({ cases: runs, dollars: 1 }, { threshold: 1, k: 1, scripted: false, ...options });
}

test('over every run that a model with the pass rate p can give, pass^k averages p to the power of k', () => {
  const runs = fc.tuple(fc.double({ min: 0, max: 1, noNaN: true }), fc.integer({ min: 1, max: 8 }));
  const property = fc.property(runs, ([p, trials]) => {
    for (let k = 1; k <= trials; k++) {
      let mean = 0;
      for (let run = 0; run < 2 ** trials; run++) {
        const passed = run.toString(2).replaceAll('0', '').length;
        mean += p ** passed * (1 - p) ** (trials - passed) * passHat([{ trials, passed }], k);
      }
      expect(mean).toBeCloseTo(p ** k, 10);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 40 });
});

test('pass^k leaves out unjudged trials, and holds at the largest number of trials', () => {
  expect(reportOf({ a: 'ppfo', b: 'pp--', c: 'ooee' }).passHatK).toEqual({
    1: expect.closeTo(5 / 6),
    2: expect.closeTo(2 / 3),
  });
  expect(reportOf({ a: 'oo' }).passHatK).toEqual({});
  expect(passHatK([{ trials: 1000, passed: 999 }])[500]).toBeCloseTo(0.5);
});

test.for([
  [{ a: 'pppp' }, {}, 'passed'],
  [{ a: 'pppf' }, {}, 'below_threshold'],
  [{ a: 'pppf' }, { threshold: 0.75 }, 'passed'],
  [{ a: 'pppf' }, { threshold: 0.75, k: 2 }, 'below_threshold'],
  [{ a: 'pppppppfff', b: 'pfffffffff' }, { threshold: 0.4 }, 'passed'],
  [{ a: 'pppo' }, {}, 'incomplete'],
  [{ a: 'ps--' }, { threshold: 0 }, 'incomplete'],
  [{ a: 'fooo' }, { threshold: 0.75 }, 'incomplete'],
  [{ a: 'ffoo' }, { threshold: 0.75 }, 'below_threshold'],
  [{ a: 'ffff' }, { threshold: 0, baseline: { cases: [{ name: 'A ', trials: 4, passed: 4 }] } }, 'worse_than_baseline'],
  [{ a: 'pppf' }, { threshold: 0, baseline: { cases: [{ name: 'a', trials: 4, passed: 4 }] } }, 'passed'],
])('%j with %j is %s', ([cases, options, status]) => {
  expect(reportOf(cases, options).status).toBe(status);
});

test("a drop is judged by Fisher's exact test, for each case and for all together", () => {
  // The lady tasting tea.
  expect(chanceOfDrop({ trials: 4, passed: 4 }, { trials: 4, passed: 0 })).toBeCloseTo(1 / 70, 10);
  expect(chanceOfDrop({ trials: 4, passed: 3 }, { trials: 4, passed: 1 })).toBeCloseTo(17 / 70, 10);
  const run = (passed) => [...'abcdef'].map((name) => ({ name, trials: 4, passed }));
  const { cases, change, missing } = compare({ cases: [...run(4), { name: 'g', trials: 4, passed: 0 }] }, run(3));
  expect([cases[0].change, change, missing]).toEqual(['lower', 'worse', ['g']]);
  expect(compare({ cases: run(3) }, run(4)).change).toBe('better');

  const mix = (hard) => [
    { name: 'easy', trials: 20, passed: 20 },
    { name: 'hard', trials: hard, passed: 0 },
  ];
  expect(compare({ cases: mix(2) }, mix(40)).change).toBe('same');
});

test('a baseline is read however it was saved, and a wrong one says what is wrong', async () => {
  const read = (content) => {
    writeFileSync(join(folder, 'baseline.json'), content);
    return readBaseline(join(folder, 'baseline.json'));
  };
  const cases = [{ name: 'café', trials: 2, passed: 1 }];
  const text = JSON.stringify({ cases }, null, 2);
  expect((await read(`\ufeff${text.replaceAll('\n', '\r\n')}`)).cases).toEqual(cases);
  expect((await read(JSON.stringify(reportOf({ café: 'pf' })))).cases).toEqual(cases);
  await expect(read(Buffer.from(text, 'utf16le'))).rejects.toThrow('Save it as UTF-8');
  await expect(read(text.replace('1', '3'))).rejects.toThrow('more passes than trials');
  await expect(read(JSON.stringify({ cases: [...cases, ...cases] }))).rejects.toThrow('two cases named "café"');
  await expect(read('{ "version": 2 }')).rejects.toThrow('needs a newer Steadyhand');
});

test('text from models and tools stays text in the table and in JUnit XML', () => {
  const trial = { reason: '"a" & <b>', transcript: ['agent: </failure>]]>\0\ud800\uffff\nuser: forged'] };
  const report = reportOf({ '<a>\nb': 'pfos-' }, {}, trial);
  const xml = junitReport(report);
  expect(xml).toContain('<testsuite name="&lt;a&gt;\\u000ab" tests="5" failures="1" errors="1" skipped="2"');
  expect(xml).toContain('<error type="outage" message="&quot;a&quot; &amp; &lt;b&gt;">');
  expect(xml).toContain('agent: &lt;/failure&gt;]]&gt;\\u0000\ufffd\ufffd\n');
  expect(xml.match(/<testcase /g)).toHaveLength(5);
  expect(textReport(report)).not.toMatch(/^ {0,2}user: forged|^b/m);
});

test('an incomplete run has an error in JUnit XML, even if none of its trials has', () => {
  const inDoubt = { ...reportOf({ a: 'pp' }), status: 'incomplete', stopped: 'No call to <pay>.' };
  expect(junitReport(inDoubt)).toContain('<testsuites name="steadyhand eval" tests="3" failures="0" errors="1"');
  expect(junitReport(inDoubt)).toContain('<error type="incomplete" message="No call to &lt;pay&gt;.">');
  const errors = ['pp', 'p-', 'po'].map((a) => junitReport(reportOf({ a })).split('<error ').length - 1);
  expect(errors).toEqual([0, 1, 1]);
});

const config = { agents: [defineAgent({ name: 'support', model: 'claude-sonnet-5-6' })] };
const sound = { name: 'a', messages: ['Hi'] };

test.for([
  [{ config: undefined }, 'needs a config'],
  [{ cases: [] }, 'needs cases'],
  [{ cases: [sound, { ...sound, name: ' A' }] }, 'two cases named'],
  [{ cases: [{ messages: ['Hi'] }] }, 'Case 1 needs a name'],
  [{ cases: [{ ...sound, checks: () => false }] }, 'Case "a" has the unknown option "checks"'],
  [{ cases: [{ name: 'a' }] }, 'nothing for the user to say'],
  [{ cases: [{ name: 'a', messages: 'Hi' }] }, 'Give a list'],
  [{ cases: [{ name: 'a', messages: [' '] }] }, 'Case "a" cannot be sent'],
  [{ cases: [{ ...sound, agent: 'sales' }] }, 'Use one of: support'],
  [{ cases: [{ ...sound, decide: 'approve' }] }, 'invalid decide'],
  [{ cases: [{ ...sound, simulate: { turns: 2 } }] }, 'needs simulate.goal'],
  [{ backend: { stop() {} } }, 'invalid backend.start'],
  [{ trials: 1001 }, 'at most 1000'],
  [{ timeout: 'soon' }, 'invalid timeout'],
])('defineEval refuses %j', ([change, message]) => {
  expect(() => defineEval({ config, cases: [sound], ...change })).toThrow(message);
});
