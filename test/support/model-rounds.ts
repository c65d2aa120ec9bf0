import { MockActivityEnvironment } from '@temporalio/testing';
import { DefaultLogger } from '@temporalio/worker';
import { scriptedClaude } from 'steadyhand/testing';
import { expect, onTestFinished } from 'vitest';
import { modelActivity } from '../../activities/model/ask.ts';
import { compactActivity } from '../../activities/model/compaction.ts';
import { ContextCache } from '../../activities/model/context-cache.ts';
import { modelReads } from '../../contract/log.ts';
import { Transcript } from '../../contract/transcript.ts';
import { agent } from './agents.ts';

/** Answers queries of the log, and keeps segments in a map. Storing fails while `outages` is above zero. */
function memoryTemporal(log) {
  const segments = new Map();
  const temporal = {
    outages: 0,
    readsFrom: [],
    withDeadline: (_deadline, send) => send(),
    withAbortSignal: (_signal, work) => work(),
    workflow: {
      async start(_type, { workflowId, args }) {
        if (temporal.outages-- > 0) throw new Error('Storage is down.');
        segments.set(workflowId, args[0]);
      },
      getHandle: (id) => ({
        async query(_name, request) {
          if (segments.has(id)) return segments.get(id);
          if (!request.onlyWhatModelReads) temporal.readsFrom.push(request.from);
          return { sealed: [], entries: log.slice(request.from), next: log.length, end: log.length };
        },
      }),
    },
  };
  return temporal;
}

/** Runs the model's activities against the scripted API, with no server. It keeps the log as the workflow would. */
export async function modelRounds(script, { tools = [], claude: claudeOptions, client, ...options } = {}) {
  const claude = await scriptedClaude(script, claudeOptions);
  onTestFinished(async () => {
    await claude.close();
    expect(claude.problems).toEqual([]);
  });
  const defined = agent(tools, options);
  const catalog = { agents: new Map([[defined.name, defined]]) };
  const host = { catalog, settings: {}, pauses: { active: [] }, anthropic: client?.(claude) ?? claude.client };
  const log = [];
  const temporal = memoryTemporal(log);
  const heartbeats = [];
  let from = 0;

  const record = (entry) => log.push(JSON.parse(JSON.stringify({ ...entry, seq: log.length, at: 0 })));
  const offered = tools.map(({ name, offeredSchema }) => ({ name, input_schema: offeredSchema }));
  record({ type: 'setup', setup: { system: 'You help.', tools: [...offered, ...(options.serverTools ?? [])] } });

  function run(activity, input, info) {
    const execution = { workflowExecution: { workflowId: 'chat', runId: 'run' } };
    const env = new MockActivityEnvironment(
      { ...execution, ...info },
      { client: temporal, logger: new DefaultLogger('ERROR') },
    );
    env.on('heartbeat', (details) => heartbeats.push(structuredClone(details)));
    const cursor = { from, to: log.length };
    const subject = { agent: defined.name, user: { id: 'u' }, seed: 'seed', knownRun: 'run' };
    return env.run(activity({ ...host, contexts: new ContextCache() }), { ...subject, cursor, ...input });
  }

  const rounds = {
    requests: claude.requests,
    log,
    temporal,
    heartbeats,
    record,
    /** The messages of the latest request, as text. */
    sent: () => JSON.stringify(claude.requests.at(-1).messages),
    user(content) {
      const turnId = `turn-${log.length}`;
      record({ type: 'message_accepted', turnId, content });
      record({ type: 'turn_started', turnId });
    },
    finish: ({ id, tool }, content, outcome = 'ok') =>
      record({ type: 'call_finished', callId: id, tool, outcome, attempts: 1, content }),
    async ask(input = {}, info = {}) {
      const result = await run(modelActivity, input, info);
      for (const amendment of result.amendments ?? []) record({ type: 'amended', amendment });
      const { kind, content, contextTokens, container } = result;
      if (kind === 'reply') record({ type: 'reply', content, contextTokens, container });
      return result;
    },
    say(content, input = {}, info = {}) {
      rounds.user(content);
      return rounds.ask(input, info);
    },
    async compact(input = {}) {
      const result = await run(compactActivity, input, {});
      const { kind, usage: _usage, contextFrom, ...compaction } = result;
      if (kind === 'compacted') {
        record({ type: 'compacted', ...compaction });
        from = contextFrom;
      }
      return result;
    },
    /** What `transcript()` would give. */
    transcript() {
      const transcript = new Transcript('record');
      for (const entry of log.filter(modelReads)) transcript.add(entry);
      return transcript.messages;
    },
  };
  return rounds;
}

export const asksForSummary = ({ messages }) => JSON.stringify(messages.at(-1)).includes('replaced by your summary');

export const nestedJson = (levels) => `${'{"a":'.repeat(levels)}1${'}'.repeat(levels)}`;

/** A streamed reply whose blocks are given as JSON text, which `JSON.stringify` could not produce at any depth. */
export function rawReply(blocks, stopReason) {
  const event = (type, fields) => `event: ${type}\ndata: {"type":"${type}",${fields}}\n\n`;
  const usage = '"usage":{"input_tokens":1,"output_tokens":1}';
  const body = [
    event('message_start', `"message":{"role":"assistant","model":"claude-sonnet-5-6","content":[],${usage}}`),
    ...blocks.flatMap(({ start, json }, index) => [
      event('content_block_start', `"index":${index},"content_block":${start}`),
      json
        ? event(
            'content_block_delta',
            `"index":${index},"delta":${JSON.stringify({ type: 'input_json_delta', partial_json: json })}`,
          )
        : '',
      event('content_block_stop', `"index":${index}`),
    ]),
    event('message_delta', `"delta":{"stop_reason":"${stopReason}"},${usage}`),
    event('message_stop', '"end":true'),
  ].join('');
  return { kind: 'raw', contentType: 'text/event-stream', body };
}

export const rawCall = (id, name, json, type = 'tool_use') => ({
  start: JSON.stringify({ type, id, name, input: {} }),
  json,
});
