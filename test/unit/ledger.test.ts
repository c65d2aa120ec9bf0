import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import * as rules from '../../workflows/rules/ledger.ts';
import { loadWorkflow, MemoryTemporal, workflowCode } from '../support/memory/temporal.ts';

const [MINUTE, DAY] = [60_000, 86_400_000];
const request = (key, amount, more) => ({
  key,
  amount,
  holder: 'c',
  limit: 100,
  grant: 'within_limit',
  askedAt: 0,
  ...more,
});

function ledgerWith(terms) {
  const ledger = rules.emptyLedger();
  const book = {
    ledger,
    reserve: (key, amount, now = 0, more = {}) =>
      rules.takeReservation(ledger, request(key, amount, { ...terms, ...more }), now),
    tell: (news, now = 0) => rules.takeNews(ledger, news, now),
    totals: (now = 0) => rules.totalsOf(ledger, now, ledger.windowMs),
    pay(key, amount, now) {
      const { granted } = book.reserve(key, amount, now);
      if (granted) book.tell({ key, spent: amount }, now);
      return granted;
    },
  };
  return book;
}

describe("a ledger's rules", () => {
  const WINDOW = 100_000;
  const anEvent = fc.record({
    kind: fc.constantFrom('reserve', 'reserve', 'spend', 'spend', 'release', 'vanish', 'again', 'carry'),
    pick: fc.nat(7),
    cents: fc.nat(60),
    after: fc.constantFrom(0, 1, 150, 9_000, 60_000),
  });

  test('grant what fits, to within a slice, and no window ever holds more than the limit', () => {
    const property = fc.property(
      fc.array(anEvent, { maxLength: 120, size: 'max' }),
      fc.constantFrom(1, 100),
      (events, unit) => {
        // The ledger gets cents or dollars. The plain book beside it is always in cents.
        const { ledger, reserve, tell } = ledgerWith({ limit: 100 / unit, windowMs: WINDOW });
        const [held, paid] = [new Map(), []];
        let [now, lastNews] = [0, undefined];
        const paidWithin = (ms) => paid.reduce((sum, { at, cents }) => sum + (at + ms > now ? cents : 0), 0);
        for (const [index, { kind, pick, cents, after }] of events.entries()) {
          now += after;
          const key = [...held.keys()][pick];
          if (kind === 'reserve') {
            const name = key ?? `key-${index}`;
            const needed = [...held].reduce((sum, [other, amount]) => sum + (other === name ? 0 : amount), cents);
            if (reserve(name, cents / unit, now, { holder: name }).granted) {
              expect(needed + paidWithin(WINDOW)).toBeLessThanOrEqual(100);
              held.set(name, cents);
            } else expect(needed + paidWithin(WINDOW + WINDOW / 500)).toBeGreaterThan(100);
          } else if (kind === 'again') tell(lastNews, now);
          else if (kind === 'carry') Object.assign(ledger, JSON.parse(JSON.stringify(ledger)));
          else if (key) {
            lastNews = { key, spent: kind === 'release' ? undefined : held.get(key) / unit };
            if (kind === 'vanish') rules.takeEndedConversations(ledger, [key], now);
            else tell(lastNews, now);
            if (kind !== 'release') paid.push({ at: now, cents: held.get(key) });
            held.delete(key);
          }
          expect(paidWithin(WINDOW)).toBeLessThanOrEqual(100);
        }
      },
    );
    fc.assert(property, { seed: 20261229, numRuns: 150 });
  });

  test('count a key once, but not more than it spent', () => {
    const { pay, reserve, totals } = ledgerWith();
    expect([pay('a', 90), pay('a', 90)]).toEqual([true, true]);
    expect(reserve('a', 900).granted).toBe(false);
    expect(pay('a', 95)).toBe(true);
    expect(totals()).toEqual({ spent: 95, reserved: 0 });
  });

  test.for([
    [0.3, [0.1, 0.2]],
    [0.3, [0.1 + 0.2]],
    [250_000_000.3, [250_000_000.1, 0.2]],
    [3e-12, [1e-12, 2e-12]],
    [Number.MAX_SAFE_INTEGER, [Number.MAX_SAFE_INTEGER - 1, 1]],
  ])('fill a limit of %d exactly, and then grant nothing', ([limit, amounts]) => {
    const { pay, reserve } = ledgerWith({ limit });
    for (const [index, amount] of amounts.entries()) expect(pay(`key-${index}`, amount)).toBe(true);
    expect(reserve('more', 1e-30)).toEqual({ granted: false, limit, spent: limit, reserved: 0, left: 0 });
  });

  test('hold nothing for a request that arrives after its call gave up, unless it is asked anew', () => {
    const { reserve, tell, totals } = ledgerWith();
    tell({ key: 'a', abandonedAt: 10 }, 11);
    expect(reserve('a', 50, 12, { askedAt: 5 })).toBeNull();
    expect(totals().reserved).toBe(0);
    expect(reserve('a', 50, 30, { askedAt: 20 }).granted).toBe(true);
  });

  test('let no attempt that was given up for lost shrink or release what a later one holds', () => {
    const { reserve, tell, totals } = ledgerWith();
    reserve('a', 90, 30, { askedAt: 20 });
    expect(reserve('a', 10, 31, { askedAt: 5 })).toBeNull();
    tell({ key: 'a', askedAt: 5 }, 32);
    expect(totals().reserved).toBe(90);
    tell({ key: 'a', askedAt: 20 }, 33);
    expect(totals().reserved).toBe(0);
  });

  test.for([null, 'x', { key: 'a', spent: -5 }, { key: 'a', spent: '5' }, { key: 'a', spent: 1e308 }, { key: 5 }])(
    'ignore the news %j',
    (news) => {
      const { reserve, tell, totals } = ledgerWith();
      reserve('a', 50);
      tell(news);
      expect(totals()).toEqual({ spent: 0, reserved: 50 });
    },
  );

  test('keep a busy ledger small enough to continue as new', () => {
    const { ledger, pay, reserve, tell } = ledgerWith({ limit: 1e9, windowMs: DAY });
    const key = (n) => String(n).padStart(36, 'k');
    for (let n = 0; n < 1_500; n++) pay(key(n), 123, n * 90_000);
    for (let n = 0; n < 1_500; n++) tell({ key: key(n), abandonedAt: 1.8e12 });
    const held = (_, n) => ({ key: key(n), amount: 1, holder: 'c'.repeat(300), at: 1.8e12, askedAt: 1.8e12 });
    ledger.reservations = Array.from({ length: rules.MAX_RESERVATIONS }, held);
    expect(reserve('one more', 1)).toBeNull();
    expect(ledger.slices.length).toBeLessThanOrEqual(501);
    expect(JSON.stringify(ledger).length).toBeLessThan(1e6);
  });
});

describe("a ledger's workflow", () => {
  const workflow = loadWorkflow(workflowCode('dist/workflows/budget/budget.js'), 'steadyhandBudget');

  function running(terms) {
    const temporal = new MemoryTemporal(workflow);
    const run = () => temporal.runs.get('ledger');
    const ended = [];
    function handle(name, value) {
      run().events.push({ kind: 'handler', name, value });
      temporal.runTasks();
    }
    temporal.start('ledger');
    return {
      temporal,
      ended,
      run,
      reserve: (key, amount) => handle('reserve', [request(key, amount, terms)]),
      settle: (key, spent) => handle('signal settle', { key, spent }),
      totals: () => temporal.query('ledger', 'standing', { now: temporal.now, windowMs: terms?.windowMs }),
      wait(ms, outcome = { value: ended }) {
        for (const end = temporal.now + ms; temporal.now < end; ) {
          const [timer] = temporal.pending;
          temporal.advance(Math.min(end, timer ? timer.at + timer.command.ms : end) - temporal.now);
          temporal.runTasks();
          for (const item of temporal.pending) if (item.command.name) temporal.end(item, outcome);
          temporal.runTasks();
        }
      },
    };
  }

  test('stays for a minute once it is empty, and then ends', () => {
    const { reserve, settle, wait, run } = running();
    reserve('a', 5);
    settle('a');
    expect(run().end).toBeUndefined();
    wait(2 * MINUTE);
    expect(run().end.kind).toBe('complete');
  });

  test('ends when all has left the window, after few events', () => {
    const { reserve, settle, wait, run, totals } = running({ windowMs: 30 * DAY });
    reserve('a', 5);
    settle('a', 5);
    wait(30 * DAY - MINUTE);
    expect(totals().spent).toBe(5);
    wait(DAY);
    expect(run().end.kind).toBe('complete');
    expect(run().info.historyLength).toBeLessThan(500);
  });

  test('without a window keeps its sum with no timer', () => {
    const { reserve, settle, wait, totals, temporal } = running();
    reserve('a', 5);
    settle('a', 5);
    wait(400 * DAY);
    expect([totals(), temporal.pending]).toEqual([{ spent: 5, reserved: 0 }, []]);
  });

  test('counts as spent what a vanished conversation held, even after a long quiet and a failed look', () => {
    const { reserve, settle, wait, totals, ended } = running({ windowMs: 30 * DAY });
    reserve('a', 5);
    settle('a', 5);
    wait(2 * DAY);
    reserve('b', 7);
    ended.push('c');
    wait(MINUTE + 1_000, { failure: { timeoutType: 'SCHEDULE_TO_CLOSE' } });
    expect(totals()).toEqual({ spent: 5, reserved: 7 });
    wait(2 * MINUTE);
    expect(totals()).toEqual({ spent: 12, reserved: 0 });
  });

  test('of a conversation ends after it, and not before', () => {
    const { reserve, settle, wait, run, ended } = running({ conversationId: 'c' });
    reserve('a', 5);
    settle('a', 5);
    wait(DAY);
    expect(run().end).toBeUndefined();
    ended.push('c');
    wait(DAY);
    expect(run().end.kind).toBe('complete');
  });

  test('carries spending and reservations into its next run', () => {
    const { reserve, settle, totals, temporal } = running({ limit: 1e6 });
    reserve('open', 7);
    for (let n = 0; n < 600; n++) {
      reserve(`key-${n}`, 1);
      settle(`key-${n}`, 1);
    }
    expect(temporal.commands.filter(({ kind }) => kind === 'continue')).toHaveLength(2);
    expect(totals()).toEqual({ spent: 600, reserved: 7 });
  });
});
