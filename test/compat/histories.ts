import { createHash } from 'node:crypto';
import { readdir, readFile, writeFile } from 'node:fs/promises';
import { homedir, tmpdir } from 'node:os';
import { gunzipSync, gzipSync } from 'node:zlib';
import { Client, Connection } from '@temporalio/client';
import { historyFromJSON, historyToJSON } from '@temporalio/common/proto-utils';
import { decoded } from '../support/agents.ts';

const FOLDER = new URL('histories/', import.meta.url);
const LARGEST_BYTES = 400_000;
/** The workflows that can be open during a deploy for more than a moment. */
const RECORDED = ['Conversation', 'Segment', 'Budget', 'Delivery'];

const readJson = async (name) => JSON.parse(gunzipSync(await readFile(new URL(name, FOLDER))).toString());
const logFile = (name) => name.replace('.json', '.log');

/** Each history, with the log that was computed from it when it was recorded. */
export async function recordedHistories() {
  const files = await readdir(FOLDER);
  const names = files.filter((name) => name.endsWith('.json.gz'));
  return Promise.all(
    names.map(async (name) => {
      const { workflowId, paths, history } = await readJson(name);
      const log = files.includes(logFile(name)) ? await readJson(logFile(name)) : undefined;
      return { name, workflowId, paths, history: historyFromJSON(history), log };
    }),
  );
}

export const saveLog = (name, log) =>
  writeFile(new URL(logFile(name), FOLDER), gzipSync(JSON.stringify(log)), { flag: 'wx' });

const TELLING = /^(kind|stop|status|effect|reason|change|outcome|verdict|whenBusy|type|cause|closing|interrupted|cap)$/;
const OPAQUE = /^(input|parsed|content|user|setup|output|tail)$/;

/** The tags and set fields of a payload, which are what the workflow branches on. */
function* traits(value, prefix) {
  if (Array.isArray(value)) for (const item of value) yield* traits(item, prefix);
  else if (typeof value === 'object' && value !== null) {
    for (const [name, inner] of Object.entries(value)) {
      if (inner === null || inner === false || inner.length === 0) continue;
      // A key that is an id would make each history look new.
      const key = /^[a-z_]+$/i.test(name) ? name : '*';
      yield `${prefix}.${key}${TELLING.test(key) && /^[a-z_-]+$/.test(inner) ? `=${inner}` : ''}`;
      if (!OPAQUE.test(key)) yield* traits(inner, `${prefix}.${key}`);
    }
  }
}

function parsed(payloads) {
  try {
    return JSON.parse(decoded(payloads?.payloads?.[0]?.data));
  } catch {
    return { undecodable: true };
  }
}

/** Names the paths through the workflow that a history takes. */
function pathsOf({ events }) {
  const activities = new Map();
  const paths = events.flatMap((event) => {
    const [field, attributes] = Object.entries(event).find(
      ([name, value]) => name.endsWith('EventAttributes') && value,
    );
    const name = attributes.activityType?.name.replace(/\.tool\..*/, '.tool');
    if (name) activities.set(String(event.eventId), name);
    const about =
      activities.get(String(attributes.scheduledEventId)) ??
      name ??
      attributes.signalName ??
      attributes.workflowType?.name;
    const label = [field.replace('EventAttributes', ''), about].filter(Boolean).join(' ');
    const { failure, result, input } = attributes;
    const timer =
      field.startsWith('timerStarted') && decoded(event.userMetadata?.summary?.data).split(' ').slice(0, 3).join(' ');
    return [
      label,
      ...(timer ? [`${label} ${timer}`] : []),
      ...(failure
        ? [`${label} ${failure.applicationFailureInfo?.type ?? failure.timeoutFailureInfo?.timeoutType ?? ''}`]
        : []),
      ...traits(result || input ? parsed(result ?? input) : undefined, label),
    ];
  });
  return [...new Set(paths)];
}

/** Only plain histories replay without a converter or a store. None may carry this machine's paths into the repository. */
function isFit(history) {
  const start = history.events[0].workflowExecutionStartedEventAttributes;
  const isPlain = (start.input?.payloads ?? []).every(({ metadata }) => decoded(metadata) === 'json/plain');
  const text = decoded(history);
  return (
    isPlain &&
    !text.includes('ExternalStorageReference') &&
    !/binary\/(?!null|unheard)/.test(text) &&
    ![process.cwd(), `${tmpdir()}/`, `${homedir()}/`].some((path) => text.includes(path))
  );
}

function anonymize(value) {
  for (const [key, inner] of Object.entries(value)) {
    if (key === 'stackTrace') value[key] = '';
    else if (typeof inner === 'string') value[key] = inner.replace(/^\d+@[\w.]+/, 'worker');
    else if (typeof inner === 'object' && inner !== null && !(inner instanceof Uint8Array)) anonymize(inner);
  }
  return value;
}

/** Adds histories from a server that take paths which no recorded one does. It never changes or removes a file. */
export async function recordNewHistories(address) {
  // An open run's size is not listed, so the largest histories are fetched too before they are left out.
  const connection = await Connection.connect({ address, channelArgs: { 'grpc.max_receive_message_length': -1 } });
  const { workflow } = new Client({ connection });
  const query = `WorkflowType IN (${RECORDED.map((name) => `'steadyhand${name}'`).join(', ')})`;
  let candidates = [];
  let nextPageToken;
  do {
    const page = await connection.workflowService.listWorkflowExecutions({
      namespace: 'default',
      query,
      nextPageToken,
    });
    for (const { workflowId, runId } of page.executions.map((info) => info.execution)) {
      const history = anonymize(await workflow.getHandle(workflowId, runId).fetchHistory());
      if (history.events.length < 4 || decoded(history).length > LARGEST_BYTES || !isFit(history)) continue;
      candidates.push({ workflowId, history, paths: pathsOf(history) });
    }
    nextPageToken = page.nextPageToken;
  } while (nextPageToken.length > 0);
  await connection.close();

  const covered = new Set((await recordedHistories()).flatMap(({ paths }) => paths));
  const gain = ({ paths }) => paths.filter((path) => !covered.has(path)).length;
  for (;;) {
    candidates = candidates
      .filter(gain)
      .sort((a, b) => gain(b) - gain(a) || a.history.events.length - b.history.events.length);
    if (candidates.length === 0) return;
    const [{ workflowId, history, paths }] = candidates;
    const json = JSON.stringify({ workflowId, paths, history: JSON.parse(historyToJSON(history)) });
    const name = `${createHash('sha256').update(json).digest('hex').slice(0, 12)}.json.gz`;
    await writeFile(new URL(name, FOLDER), gzipSync(json), { flag: 'wx' });
    console.log(`Recorded ${name}, with ${gain({ paths })} new paths.`);
    for (const path of paths) covered.add(path);
  }
}
