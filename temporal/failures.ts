import { isGrpcServiceError, NamespaceNotFoundError, WorkflowNotFoundError } from '@temporalio/client';
import { SteadyhandError } from '../contract/errors.ts';
import type { Settings } from './settings.ts';

export const GRPC = {
  cancelled: 1,
  invalidArgument: 3,
  deadlineExceeded: 4,
  notFound: 5,
  alreadyExists: 6,
  permissionDenied: 7,
  resourceExhausted: 8,
  failedPrecondition: 9,
  unavailable: 14,
  unauthenticated: 16,
} as const;

function* causes(error: unknown): Generator<Error> {
  for (let cause = error; cause instanceof Error; cause = cause.cause) yield cause;
}

export function grpcFailure(error: unknown): { code: number; details: string } | undefined {
  const failure = [...causes(error)].find(isGrpcServiceError);
  // The worker's native connection leaves `details` empty.
  return failure && { code: failure.code, details: failure.details || failure.message };
}

export const hasCode = (error: unknown, ...codes: SteadyhandError['code'][]): error is SteadyhandError =>
  error instanceof SteadyhandError && codes.includes(error.code);

type Endpoint = Pick<Settings, 'namespace' | 'taskQueue'> & { connection: { address: string } };

export const noServer = ({ connection }: Endpoint, cause: unknown): SteadyhandError =>
  new SteadyhandError(
    'no_server',
    `No Temporal server answers at ${connection.address}. Start one with \`steadyhand dev\`, or set TEMPORAL_ADDRESS. A failed TLS handshake looks the same.`,
    { cause },
  );

export const noWorker = ({ taskQueue }: Endpoint, cause?: unknown): SteadyhandError =>
  new SteadyhandError(
    'no_worker',
    `No worker answers on the task queue "${taskQueue}". Start one with \`steadyhand worker\`, or set TEMPORAL_TASK_QUEUE.`,
    { cause },
  );

/** Turns the failures that a user can fix into errors that say how. Others come back as they are. */
export function explain(error: unknown, endpoint: Endpoint, conversationId?: string): unknown {
  const own = [...causes(error)].find((cause) => cause instanceof SteadyhandError);
  if (own) return own;
  const { code, details = '' } = grpcFailure(error) ?? {};
  const options = { cause: error };
  if (error instanceof NamespaceNotFoundError || (code === GRPC.notFound && /^namespace .* not found/i.test(details))) {
    const fix = `Create it with \`temporal operator namespace create\`, or set TEMPORAL_NAMESPACE.`;
    return new SteadyhandError('no_namespace', `There is no namespace "${endpoint.namespace}". ${fix}`, options);
  }
  if (conversationId !== undefined && (error instanceof WorkflowNotFoundError || code === GRPC.notFound)) {
    const message = `There is no conversation ${JSON.stringify(conversationId)}. Check the id and the namespace.`;
    return new SteadyhandError('not_found', message, options);
  }
  if (code === GRPC.invalidArgument && /search attribute.*Steadyhand|Steadyhand.*search attribute/i.test(details)) {
    const fix = 'Start a worker once with `steadyhand worker`: it registers them, or prints the command that does.';
    return new SteadyhandError('no_search_attributes', `Steadyhand's search attributes are missing. ${fix}`, options);
  }
  if (code === GRPC.unauthenticated || code === GRPC.permissionDenied) {
    const fix = 'Check TEMPORAL_API_KEY, or the TEMPORAL_TLS_* certificate and key.';
    return new SteadyhandError('invalid_settings', `Temporal refused access: ${details}. ${fix}`, options);
  }
  return code === GRPC.unavailable || code === GRPC.deadlineExceeded ? noServer(endpoint, error) : error;
}
