import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { defineConfig } from 'steadyhand';
import { sqlRecord } from 'steadyhand/record';
import { describe, expect, test } from 'vitest';
import { RecordReader } from '../../dist/client/record.js';
import { agent, collect } from '../support/agents.ts';
import { newSqliteUrl, testRecord } from '../support/record.ts';
import { recordCases } from '../support/record-cases.ts';

describe('a record in SQLite', () => {
  recordCases(() => newSqliteUrl());

  test('is for its owner alone, and keeps no trace of what was erased', async () => {
    const { url, record, log } = testRecord();
    const path = url.slice('file:'.length);
    const bytes = () => readdirSync(dirname(path)).map((name) => readFileSync(join(dirname(path), name), 'latin1'));
    await log({ id: 'c' }).call('a', 'refund', { iban: 'DE89370400' }).send();
    expect(bytes().join()).toContain('DE89370400');
    await record.erase('c', []);
    expect(bytes().join()).not.toContain('DE89370400');
    expect(statSync(path).mode & 0o777).toBe(0o600);
  });

  test('that is some other file is named in the error', async () => {
    const { url, record } = testRecord();
    writeFileSync(url.slice('file:'.length), 'Not a database. '.repeat(100));
    await expect(record.check()).rejects.toMatchObject({ code: 'no_record', message: expect.stringContaining(url) });
  });
});

test.for([
  [{}, /no URL/],
  [{ url: 'mysql://me:hunter2@db/app' }, /cannot be read/],
  [{ url: 'postgres://me:hunter2#1@db/app' }, /Percent-encode/],
  [{ url: 'file:' }, /cannot be read/],
  [{ url: 'file:a.db', message: true }, /takes \{ url/],
  ['file:a.db', /takes \{ url/],
])('sqlRecord(%j) is refused, and shows no password', ([options, message]) => {
  expect(() => sqlRecord(options)).toThrow(message);
  expect(() => sqlRecord(options)).not.toThrow(/hunter2/);
});

test("a record's location has no credentials", () => {
  const record = sqlRecord({ url: ' postgresql://me:hunter2@db:5433/app?password=hunter2\n' });
  expect(JSON.stringify(record)).not.toContain('hunter2');
  expect(record.location).toBe('postgres://db:5433/app');
});

test('a URL in place of a record is refused by a config', () => {
  expect(() => defineConfig({ agents: [agent([])], record: 'file:a.db' })).toThrow(/sqlRecord/);
});

test('a client without a record says how to get one', async () => {
  await expect(collect(new RecordReader(undefined).calls())).rejects.toMatchObject({ code: 'no_record' });
});

test.for([
  ['calls', { users: { id: 'a' } }, /no option "users"/],
  ['calls', { outcome: 'fine' }, /outcome must be one of ok/],
  ['calls', { from: '2026-02-30' }, /from must be a Date/],
  ['calls', { to: new Date(Number.NaN) }, /to must be a Date/],
  ['calls', { where: [{ path: 'a', is: 'like', value: 1 }] }, /where must be a list/],
  ['approvals', { decidedBy: 'fay' }, /decidedBy must be an object/],
  ['conversations', { labels: { a: 1 } }, /needs a string/],
  ['usage', {}, /by must be one of agent/],
])('record.%s(%j) is refused', async ([name, filter, message]) => {
  const result = testRecord().read[name](filter);
  await expect(name === 'usage' ? result : collect(result)).rejects.toThrow(message);
});
