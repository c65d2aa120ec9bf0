// The stored form of pauses: a list of changes, each of two payloads.
import { createHash } from 'node:crypto';
import { defaultPayloadConverter, type Payload } from '@temporalio/common';
import { isRecord } from '../../contract/content.ts';
import { looseName, PAUSE_LIMITS } from '../../contract/pauses.ts';

/** The first payload. It is never encrypted, so that a missing or retired key cannot hide a pause from a worker. */
export interface Head {
  change: 'add' | 'lift';
  id: string;
  at: string;
  tool?: string;
  agent?: string;
  tenantHash?: string;
}

export interface Change {
  head: Head;
  /** The operator, the reason and the tenant, through the data converter. */
  details: Payload;
}

export interface StoredPause {
  added: Change;
  lifted?: Change;
}

export const hashTenant = (tenant: string): string => createHash('sha256').update(looseName(tenant)).digest('hex');

/** For a pause that must not reach a tenant with a similar id. No loose name starts with a space. */
export const hashExactTenant = (tenant: string): string => createHash('sha256').update(` ${tenant}`).digest('hex');

export const coversTenant = ({ tenantHash }: Head, tenant: string | undefined): boolean =>
  tenantHash === undefined ||
  (tenant !== undefined && [hashTenant(tenant), hashExactTenant(tenant)].includes(tenantHash));

export const toPayloads = ({ head, details }: Change): Payload[] => [defaultPayloadConverter.toPayload(head), details];

function isHead(value: unknown): value is Head {
  if (!isRecord(value) || typeof value.id !== 'string' || typeof value.at !== 'string') return false;
  const scope = [value.tool, value.agent, value.tenantHash].filter((field) => field !== undefined);
  if (scope.some((field) => typeof field !== 'string')) return false;
  return value.change === 'lift' || (value.change === 'add' && scope.length > 0);
}

function readHead(payload: Payload | undefined): Head | undefined {
  try {
    const value: unknown = JSON.parse(Buffer.from(payload?.data ?? []).toString());
    return isHead(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Anyone with access to Temporal can send a signal, so what is not a change is skipped. */
export function fromPayloads(payloads: Payload[]): Change[] {
  return payloads.flatMap((details, index) => {
    const head = index % 2 === 1 && readHead(payloads[index - 1]);
    return head ? [{ head, details }] : [];
  });
}

/** The lifted pauses that are still kept, in the order of lifting, and then the active ones in the order of adding. */
export function applyChanges(changes: Change[]): StoredPause[] {
  const active = new Map<string, StoredPause>();
  const lifted = new Map<string, StoredPause>();
  for (const change of changes) {
    const { id } = change.head;
    const pause = active.get(id);
    if (change.head.change === 'add') {
      // The limit is applied here, where changes that were sent at once have an order.
      if (!pause && !lifted.has(id) && active.size < PAUSE_LIMITS.active) active.set(id, { added: change });
    } else if (pause) {
      active.delete(id);
      lifted.set(id, { ...pause, lifted: change });
    }
  }
  return [...[...lifted.values()].slice(-PAUSE_LIMITS.lifted), ...active.values()];
}

export const changesOf = (pauses: StoredPause[]): Change[] =>
  pauses.flatMap(({ added, lifted }) => (lifted ? [added, lifted] : [added]));
