import { existsSync } from 'node:fs';
import { connect } from '../../client/connect.ts';
import type { RecordStore } from '../../contract/record.ts';
import { recordOrDefault, sqlRecord } from '../../record/sql-record.ts';
import type { TemporalOptions } from '../../temporal/settings.ts';
import { messageOf } from '../failure.ts';
import { devRecordFile, noteDevRecord } from '../find-record.ts';
import type { LoadedConfig } from '../load-config.ts';
import type { GlobalOptions } from '../options.ts';
import { warn } from '../output.ts';

/** The config's record, or else a SQLite file that goes with Temporal's. `dev` runs without one that cannot be opened. */
export async function devRecord(
  { config, directory }: LoadedConfig,
  options: GlobalOptions & { db?: string },
): Promise<{ record?: RecordStore; isNew?: boolean }> {
  const named = recordOrDefault(config.record);
  if (named || config.record === false) return { record: named };
  const file = options.db === undefined ? devRecordFile(directory) : `${options.db}.record`;
  const [isNew, record] = [!existsSync(file), sqlRecord({ url: `file:${file}` })];
  try {
    noteDevRecord(directory, file);
    await record.check();
    return { record, isNew };
  } catch (error) {
    warn('no_record', `Running without a record. ${messageOf(error)}`, options);
    return {};
  }
}

/** The inbox reads the record, which may lack the conversations that were there before it. */
export async function fillDevRecord(record: RecordStore, temporal: TemporalOptions, options: GlobalOptions) {
  try {
    const client = await connect({ temporal, record });
    const [unread] = (await client.record.backfill().finally(() => client.close())).failed;
    if (unread) throw new Error(`${unread.id}: ${unread.message}`);
  } catch (error) {
    const fix = 'Run `steadyhand record backfill`.';
    warn('no_record', `Earlier conversations are not all in the record. ${fix} ${messageOf(error)}`, options);
  }
}
