import { z } from 'zod';
import type { Place } from '../../client/paging.ts';
import type { RecordPlace } from '../../contract/record.ts';
import { invalid } from './problem.ts';

const place = z.tuple([z.number(), z.string(), z.string()]);
const recordPlace = z.tuple([z.int(), z.string()]);

export const toCursor = (given: Place | RecordPlace | undefined): string | undefined =>
  given && Buffer.from(JSON.stringify(given)).toString('base64url');

function decode(cursor: string): unknown {
  try {
    return JSON.parse(Buffer.from(cursor, 'base64url').toString());
  } catch {
    return undefined;
  }
}

function read<T>(schema: z.ZodType<T>, cursor: string | undefined): T | undefined {
  if (cursor === undefined) return undefined;
  const { success, data } = schema.safeParse(decode(cursor));
  if (success) return data;
  throw invalid("cursor must be the previous page's nextCursor.");
}

export const toPlace = (cursor: string | undefined): Place | undefined => read(place, cursor);

export const toRecordPlace = (cursor: string | undefined): RecordPlace | undefined => read(recordPlace, cursor);

export const isRecordCursor = (cursor = ''): boolean => recordPlace.safeParse(decode(cursor)).success;
