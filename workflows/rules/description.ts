import { changed, type DescriptionChange, readChange, sameDescription } from '../../contract/description.ts';
import { record } from './log.ts';
import type { Moment } from './state.ts';

export function describe(moment: Moment, change: DescriptionChange): void {
  const { state } = moment;
  const description = changed(state.description, change);
  if (sameDescription(description, state.description)) return;
  state.description = description;
  record(moment, { type: 'described', ...description });
}

/** A payload that cannot be read changes nothing. */
export function receiveDescription(moment: Moment, payload: unknown): void {
  const read = readChange(payload);
  if ('value' in read && moment.patched('descriptions')) describe(moment, read.value);
}
