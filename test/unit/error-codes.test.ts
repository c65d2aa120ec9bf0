import { ServiceError } from '@temporalio/client';
import { expect, test } from 'vitest';
import { explainRequest } from '../../temporal/requests.ts';

const settings = { namespace: 'default', taskQueue: 'q', connection: { address: '127.0.0.1:1' } };
const grpcError = (code) => Object.assign(new Error('Failed'), { code, details: 'Why', metadata: {} });

test.for([
  ['a deadline passes with no connection', 4, false, 'no_server'],
  ['a deadline passes on a live connection', 4, true, 'overloaded'],
  ['the server is unavailable', 14, false, 'no_server'],
  ['the server is over a limit', 8, true, 'overloaded'],
  ['the server fails', 13, true, 'temporal_error'],
])('when %s', ([, grpcCode, connected, code]) => {
  const failure = new ServiceError('Failed to signal Workflow', { cause: grpcError(grpcCode) });
  expect(explainRequest({ settings, isConnected: () => connected }, failure)).toMatchObject({ code, cause: failure });
});
