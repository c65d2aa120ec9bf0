import { temporalProvider } from '@temporalio/ai-sdk/workflow';
import { proxyActivities } from '@temporalio/workflow';
import { generateText, tool } from 'ai';
import { z } from 'zod';
import { AGENT, TOOL } from '../build/contenders/task.js';

const { readPage } = proxyActivities({ startToCloseTimeout: '10 minutes' });

export async function converse(prompt) {
  const { text } = await generateText({
    model: temporalProvider.languageModel(AGENT.model),
    system: AGENT.system,
    maxOutputTokens: AGENT.maxTokens,
    prompt,
    tools: {
      [TOOL.name]: tool({
        description: TOOL.description,
        inputSchema: z.object({ round: z.number(), part: z.number(), bytes: z.number(), ms: z.number() }),
        // Passing the activity itself would also record the second argument, which holds the whole transcript.
        execute: (input) => readPage(input),
      }),
    },
    stopWhen: () => false,
  });
  return text;
}
