import type Anthropic from '@anthropic-ai/sdk';
import { proxyActivities } from '@temporalio/workflow';
import type { Page } from './task.ts';

export interface FloorActivities {
  askModel(messages: Anthropic.MessageParam[]): Promise<Anthropic.ContentBlock[]>;
  readPage(page: Page): Promise<string>;
}

const { askModel, readPage } = proxyActivities<FloorActivities>({ startToCloseTimeout: '10 minutes' });

/** The least that an agent loop on Temporal can be: no checks, limits, log, signals or search attributes. */
export async function converse(message: string): Promise<string> {
  const messages: Anthropic.MessageParam[] = [{ role: 'user', content: message }];
  for (;;) {
    const content = await askModel(messages);
    const calls = content.filter((block) => block.type === 'tool_use');
    if (calls.length === 0) return content.map((block) => (block.type === 'text' ? block.text : '')).join('');
    const results = calls.map(async ({ id, input }) => ({
      type: 'tool_result' as const,
      tool_use_id: id,
      content: await readPage(input as Page),
    }));
    messages.push({ role: 'assistant', content }, { role: 'user', content: await Promise.all(results) });
  }
}
