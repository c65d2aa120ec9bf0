import type { ToolName, ToolPart } from '../../contract/tool-types.ts';
import type { ConversationEvent } from './events.ts';

/** A call that has only been requested may have any arguments. One that has got further has passed its schema. */
type ForTool<Event, Name, Input> = Event extends { type: 'approval_requested' }
  ? Event & { approval: { tool: Name; input: Input } }
  : Event extends { type: 'call_started' }
    ? Event & { tool: Name; input: Input }
    : Event extends { type: 'call_waiting' }
      ? Event & { tool: Name; call: { input: Input } }
      : Event & { tool: Name };

type ToolEvent = Extract<ConversationEvent, { tool: string } | { type: 'approval_requested' }>;

type ForEachTool<Tools, Name> = Name extends string ? ForTool<ToolEvent, Name, ToolPart<Tools, Name, 'input'>> : never;

/** An event of a conversation whose agent has these tools. Testing its `tool` narrows its `input`. */
export type EventOf<Tools> =
  string extends ToolName<Tools>
    ? ConversationEvent
    : [Tools] extends [never]
      ? ConversationEvent
      : Exclude<ConversationEvent, ToolEvent> | ForEachTool<Tools, ToolName<Tools>>;
