import { ApplicationFailure, executeChild, patched, uuid4, workflowInfo } from '@temporalio/workflow';
import { type Block, hasNewerBlocks, isRecord } from '../contract/content.ts';
import { type ConversationInput, startOptions } from '../contract/conversations.ts';
import { SteadyhandError } from '../contract/errors.ts';
import { checkAgentName, checkContent, checkContext, checkId, checkUser } from '../contract/input.ts';
import { WORKFLOWS } from '../contract/names.ts';
import { isTooDeep, jsonBytes, SIZES } from '../contract/sizes.ts';
import type { TurnResult } from '../contract/turns.ts';
import type { User } from '../contract/user.ts';
import type { steadyhandConversation } from './conversation/conversation.ts';
import type { Patch } from './rules/patches.ts';

/**
 * What `runAgent` takes. Bad input throws an `ApplicationFailure` of type `invalid_argument`, `too_large` or
 * `id_taken`.
 */
export interface RunAgentOptions<Name extends string = string> {
  agent: Name;
  user: User;
  /** Text, or text, image and document blocks. At most 256 KB. */
  message: string | Block[];
  /** What the application knows of the message. The model reads it as the runtime's words. */
  context?: string;
  /**
   * The conversation's id. It can be used once, which keeps a retry of your workflow from running the agent again.
   * Default: the workflow's id, the agent's name and a random part.
   */
  id?: string;
  /** Where the agent's workers are. Default: this workflow's own task queue. */
  taskQueue?: string;
}

/** As much of an agent's type as is needed here. Workflow code must not import its definition. */
interface AgentType {
  name: string;
  output?: { type?: unknown };
}

type OutputOf<A extends AgentType> = NonNullable<A['output']> extends { type?: infer Output } ? Output : never;

const OPTIONS = ['agent', 'user', 'message', 'context', 'id', 'taskQueue'];
/** Release 1 took any value that could be written as JSON, which none this deep can. */
const RELEASE_1_DEPTH = 100_000;

function check(options: RunAgentOptions): { input: ConversationInput; workflowId: string; taskQueue?: string } {
  const stray = isRecord(options) && Object.keys(options).find((key) => !OPTIONS.includes(key));
  if (stray !== undefined) {
    const problem = stray === false ? 'It needs an object of options' : `The option "${stray}" is unknown`;
    throw new SteadyhandError('invalid_argument', `${problem}. Use: ${OPTIONS.join(', ')}.`);
  }
  const isDeep = isTooDeep(options.user) || isTooDeep(options.message);
  const maxDepth = isDeep && !patched('depth-limit' satisfies Patch) ? RELEASE_1_DEPTH : undefined;
  const [agent, user] = [checkAgentName(options.agent), checkUser(options.user, maxDepth)];
  if (hasNewerBlocks(options.message) && !patched('more-message-blocks' satisfies Patch)) {
    throw new SteadyhandError(
      'invalid_argument',
      'A message must be a string, or a list of text, image and document blocks.',
    );
  }
  const content = checkContent(options.message, maxDepth);
  if (jsonBytes(content) > SIZES.argumentBytesPerReply) {
    const limit = `${SIZES.argumentBytesPerReply / 1024} KB`;
    throw new SteadyhandError('too_large', `The message is over ${limit}. Send an id, and let a tool fetch the rest.`);
  }
  const { id, taskQueue } = options;
  return {
    input: { agent, user, question: { messageId: 'question', content, context: checkContext(options.context) } },
    workflowId: id === undefined ? `${workflowInfo().workflowId}/${agent}-${uuid4().slice(0, 8)}` : checkId('id', id),
    taskQueue: taskQueue === undefined ? undefined : checkId('taskQueue', taskQueue),
  };
}

/** Any other kind of error would fail the workflow's task, over and over, and tell its caller nothing. */
const failure = ({ code, message }: Pick<SteadyhandError, 'code' | 'message'>) =>
  ApplicationFailure.nonRetryable(`runAgent: ${message}`, code);

/**
 * Asks an agent one question as a step of your workflow, in a child workflow. It resolves when that conversation has
 * ended, which waits for approvals and for unknown writes to be settled. `runAgent<typeof agent>` types the output.
 */
export async function runAgent<A extends AgentType = AgentType>(
  options: RunAgentOptions<A['name']>,
): Promise<TurnResult<OutputOf<A>>> {
  try {
    const { input, ...where } = check(options);
    const { result } = await executeChild<typeof steadyhandConversation>(WORKFLOWS.conversation, {
      ...startOptions(input),
      ...where,
      args: [input],
      workflowIdReusePolicy: 'REJECT_DUPLICATE',
      // Termination would abandon a write in flight.
      parentClosePolicy: 'REQUEST_CANCEL',
      cancellationType: 'WAIT_CANCELLATION_COMPLETED',
    });
    if (result) return result as TurnResult<OutputOf<A>>;
    throw failure({ code: 'closed', message: 'The conversation closed without taking the message.' });
  } catch (error) {
    if (error instanceof SteadyhandError) throw failure(error);
    if ((error as Error).name !== 'WorkflowExecutionAlreadyStartedError') throw error;
    throw failure({ code: 'id_taken', message: `The id ${JSON.stringify(options.id)} has been used. Use a new id.` });
  }
}
