import type { Command } from 'commander';
import { type Block, blocksOf, type Content, isThinking, type Message } from '../../contract/content.ts';
import type { ConversationState } from '../../contract/conversations.ts';
import { describeApproval, describePerson, describeUsage, describeWrite } from '../descriptions.ts';
import { readableConversation } from '../find-conversation.ts';
import { type GlobalOptions, word } from '../options.ts';
import { print, printJson, table } from '../output.ts';
import { describePolicyActions, readPolicyActions } from '../policy-actions.ts';
import { indented } from '../terminal-text.ts';
import { describeScheduled, describeWaitingCall, handOffRows } from '../waiting-descriptions.ts';
import { withClient } from '../with-client.ts';

export function addShow(program: Command): void {
  program
    .command('show')
    .description("print a conversation's messages, its status and what it waits for")
    .argument('<id>', "the conversation's id", word)
    .action((id: string, _options, command: Command) => show(id, command.optsWithGlobals()));
}

function show(id: string, options: GlobalOptions): Promise<void> {
  return withClient(options, async (client) => {
    const conversation = await readableConversation(client, id);
    const [state, messages, policyActions] = await Promise.all([
      conversation.state(),
      conversation.transcript(),
      readPolicyActions(conversation),
    ]);
    // A terminated workflow's own state stays as it was.
    if ((await client.conversations.find(id))?.status === 'closed') Object.assign(state, ENDED);
    if (options.json) return printJson({ ...state, messages, ...(policyActions.length > 0 && { policyActions }) });
    const paragraphs = [
      ...(messages as Message[]).flatMap(describeMessage),
      ...(policyActions.length > 0 ? [describePolicyActions(policyActions)] : []),
      describeState(state),
      ...state.approvals.map(describeApproval),
      ...state.waitingCalls.map(describeWaitingCall),
      ...state.scheduled.map(describeScheduled),
      ...(state.handOff ? [table(handOffRows(state.handOff))] : []),
      ...state.unknownWrites.map(describeWrite),
    ];
    print(paragraphs.join('\n\n'));
  });
}

const ENDED: Partial<ConversationState> = {
  status: 'closed',
  approvals: [],
  waitingCalls: [],
  scheduled: [],
  handOff: undefined,
};

const plain = (content: Content): string =>
  blocksOf(content)
    .map((block) => (block.type === 'text' ? String(block.text) : `[${block.type}]`))
    .join('\n');

function labelled(role: Message['role'], block: Block): [label: string, text: string] {
  if (block.type === 'tool_use') return ['call', `${block.name} ${JSON.stringify(block.input)}`];
  if (block.type === 'tool_result')
    return [block.is_error ? 'error' : 'result', plain((block.content ?? '') as Content)];
  return [role, plain([block])];
}

const describeMessage = ({ role, content }: Message): string[] =>
  blocksOf(content)
    .filter((block) => !isThinking(block))
    .map((block) => labelled(role, block))
    .map(([label, text]) => indented(label.padEnd(11), text));

const describeState = (state: ConversationState): string =>
  table([
    ['Conversation', state.id],
    ['Title', state.title],
    ['Labels', state.labels && JSON.stringify(state.labels)],
    ['Forked from', state.forkedFrom],
    ['Agent', state.agent],
    ['User', describePerson(state.user)],
    ['Status', state.status],
    ['Problem', state.problem?.detail],
    ['Read untrusted', state.untrusted?.join(', ')],
    ['Queued', state.queuedMessages > 0 ? `${state.queuedMessages} message(s)` : undefined],
    ['Usage', describeUsage(state.usage)],
  ]);
