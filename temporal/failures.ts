import { isGrpcServiceError, NamespaceNotFoundError, ServiceError, WorkflowNotFoundError } from '@temporalio/client';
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

export const overloaded = (what: string, cause: unknown): SteadyhandError =>
  new SteadyhandError('overloaded', `${what}. Try again shortly, with fewer calls at once.`, { cause });

export const noConversation = ({ taskQueue }: Endpoint, id: string, cause?: unknown): SteadyhandError =>
  new SteadyhandError(
    'not_found',
    `There is no conversation ${JSON.stringify(id)}. Check the id, the namespace and the task queue ("${taskQueue}").`,
    { cause },
  );

/** Whether Temporal refused a long poll or a query because the namespace has too many open. */
export function isOverConcurrencyLimit({ code, details }: { code?: number; details?: string } = {}): boolean {
  return code === GRPC.resourceExhausted && /concurrent/i.test(details ?? '');
}

/** Whether Temporal refused a query because another already waits for the workflow's next task. */
export function isQueryBufferFull({ code, details }: { code?: number; details?: string } = {}): boolean {
  return code === GRPC.resourceExhausted && /query buffer/i.test(details ?? '');
}

/** Gives a failed request to Temporal a code, and a message that says the fix. Other errors come back as they are. */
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
    return noConversation(endpoint, conversationId, error);
  }
  if (code === GRPC.invalidArgument && /search attribute.*Steadyhand|Steadyhand.*search attribute/i.test(details)) {
    const fix = 'Start a worker once with `steadyhand worker`: it registers them, or prints the command that does.';
    return new SteadyhandError('no_search_attributes', `Steadyhand's search attributes are missing. ${fix}`, options);
  }
  if (code === GRPC.unauthenticated || code === GRPC.permissionDenied) {
    const fix = 'Check TEMPORAL_API_KEY, or the TEMPORAL_TLS_* certificate and key.';
    return new SteadyhandError('invalid_settings', `Temporal refused access: ${details}. ${fix}`, options);
  }
  if (code === GRPC.resourceExhausted) return overloaded(`Temporal is over a limit: ${details}`, error);
  if (code === GRPC.unavailable || code === GRPC.deadlineExceeded) return noServer(endpoint, error);
  if (code === undefined && !(error instanceof ServiceError)) return error;
  const reason = details || [...causes(error)].map(({ message }) => message).join(': ');
  return new SteadyhandError('temporal_error', `A request to Temporal failed: ${reason}`, options);
}
