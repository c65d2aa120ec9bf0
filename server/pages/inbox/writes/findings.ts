import type { OwnedWrite, Settlement } from '../../../../contract/writes.ts';
import type { Ending } from '../outcome.tsx';

export interface ShownWrite extends OwnedWrite {
  settlement?: Pick<Settlement, 'outcome' | 'operator' | 'note'> & { at: string };
}

export const FOUND: Record<Settlement['outcome'], Ending> = {
  applied: { label: 'Happened', text: 'An operator found that it happened.', tone: 'good' },
  not_applied: { label: 'Did not happen', text: 'An operator found that it did not happen.', tone: 'neutral' },
};

const RESET: Ending = { label: 'Reset', text: 'The conversation was reset before this was settled.', tone: 'warn' };

/** For a write in the history. */
export const endingOfWrite = ({ settlement }: ShownWrite): Ending => (settlement ? FOUND[settlement.outcome] : RESET);
