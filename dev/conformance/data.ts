import { readdir, readFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import type { ScriptedRequest } from 'steadyhand/testing';

export type Block = { type: string; [field: string]: unknown };
export type Call = { type: 'tool_use'; id: string; name: string; input: Record<string, unknown> };
export type Result = { type: 'tool_result'; tool_use_id: string; content: string; is_error?: boolean };

export interface Message {
  role: string;
  content: string | Block[];
}

export interface RecordedConversation {
  id: string;
  customer: string;
  messages: Message[];
}

export interface Airline {
  system: string;
  tools: { name: string; description: string; input_schema: { type: 'object' }; writes: boolean }[];
  conversations: RecordedConversation[];
}

export interface Exchange {
  request: { messages: Message[] } | null;
  status: number;
  response?: unknown;
  sse?: string;
}

export interface Recording {
  name: string;
  exchanges: Exchange[];
}

export const blocksOf = ({ content }: Message): Block[] =>
  typeof content === 'string' ? [{ type: 'text', text: content }] : content;

export const callsIn = (messages: Message[]): Call[] =>
  messages.flatMap(blocksOf).filter((block): block is Call => block.type === 'tool_use');

export const resultsIn = (messages: Message[]): Result[] =>
  messages.flatMap(blocksOf).filter((block): block is Result => block.type === 'tool_result');

export const textIn = (blocks: Block[]): string =>
  blocks.map(({ type, text }) => (type === 'text' ? text : '')).join('');

export const messagesOf = (request: ScriptedRequest): Message[] => request.messages as Message[];

const readJson = async (path: string) => JSON.parse(await readFile(path, 'utf8'));

export async function readAirline(folder: string): Promise<Airline> {
  const agent = await readJson(join(folder, 'airline/agent.json'));
  const lines = (await readFile(join(folder, 'airline/conversations.jsonl'), 'utf8')).split('\n');
  return { ...agent, conversations: lines.filter((line) => line.trim()).map((line) => JSON.parse(line)) };
}

export async function readRecordings(folder: string): Promise<Recording[]> {
  const files = (await readdir(join(folder, 'recordings'))).filter((file) => file.endsWith('.json')).sort();
  return Promise.all(
    files.map(async (file) => ({
      ...(await readJson(join(folder, 'recordings', file))),
      name: basename(file, '.json'),
    })),
  );
}
