export type { RecordStore } from '../contract/record.ts';
export { type SqlRecordOptions, sqlRecord } from './sql-record.ts';
