import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import type { RecordReader } from '../client/record.ts';
import type { RecordStore } from '../contract/record.ts';
import { CommandError } from './failure.ts';
import { findConfig, loadConfig } from './load-config.ts';
import type { GlobalOptions } from './options.ts';

/** Where `steadyhand dev` keeps a record unless it is given one. */
export const devRecordFile = (directory: string): string => join(directory, '.steadyhand', 'record.db');

/** `dev --db` keeps its record elsewhere, and the other commands are not given that option. */
const devRecordNote = (directory: string): string => join(directory, '.steadyhand', 'record-path');

export function noteDevRecord(directory: string, file: string): void {
  mkdirSync(dirname(devRecordNote(directory)), { recursive: true });
  writeFileSync(devRecordNote(directory), relative(directory, file));
}

function lastDevRecordFile(directory: string): string {
  const note = devRecordNote(directory);
  return existsSync(note) ? resolve(directory, readFileSync(note, 'utf8')) : devRecordFile(directory);
}

export const hasRecordVariable = (): boolean => !!process.env.STEADYHAND_RECORD_URL?.trim();

/** The record that a worker would use here, or else the one that `steadyhand dev` used last. */
export async function findRecord(options: GlobalOptions): Promise<RecordStore | undefined> {
  const { recordOrDefault, sqlRecord } = await import('../record/sql-record.ts');
  const configFile = findConfig(options);
  const given = configFile ? (await loadConfig(options)).config.record : undefined;
  const named = recordOrDefault(given);
  if (named || given === false) return named;
  const file = lastDevRecordFile(configFile ? dirname(configFile) : '.');
  return existsSync(file) ? sqlRecord({ url: `file:${file}` }) : undefined;
}

/** Runs `work` on the record, which needs neither Temporal nor a worker. */
export async function withRecord<T>(
  options: GlobalOptions,
  work: (reader: RecordReader, record: RecordStore) => Promise<T>,
): Promise<T> {
  const [record, { RecordReader }] = await Promise.all([findRecord(options), import('../client/record.ts')]);
  if (!record) {
    const fix = 'Set STEADYHAND_RECORD_URL, or give the config `record: sqlRecord({ url })`.';
    throw new CommandError('no_record', `There is no record here. ${fix}`);
  }
  try {
    return await work(new RecordReader(record), record);
  } finally {
    await record.close();
  }
}
