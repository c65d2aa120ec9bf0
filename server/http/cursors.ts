import { z } from 'zod';
import type { Place } from '../../client/paging.ts';
import { invalid } from './problem.ts';

export const toCursor = (place: Place | undefined): string | undefined =>
  place && Buffer.from(JSON.stringify(place)).toString('base64url');

export function toPlace(cursor: string | undefined): Place | undefined {
  if (cursor === undefined) return undefined;
  try {
    return z.tuple([z.number(), z.string(), z.string()]).parse(JSON.parse(Buffer.from(cursor, 'base64url').toString()));
  } catch {
    throw invalid("cursor must be the previous page's nextCursor.");
  }
}
