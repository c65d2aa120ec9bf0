import { randomUUID } from 'node:crypto';
import { call, testAgent } from 'steadyhand/testing';

/** A system prompt that names the user, which tells the scripted Claude whose script to follow. */
export const system = (user) => user.id;

/** One worker for many concurrent conversations, each with a script of its own. */
export async function stage(config, { keepRequests = true, ...options } = {}) {
  const scripts = new Map();
  const script = (request) => scripts.get(request.system[0].text.split(' ')[0])(request);
  const env = await testAgent(config, { ...options, script, claude: { record: false, ...options.claude } });
  return {
    ...env,
    /** `steps` is a list, or a function of the request and its number. */
    async open(agent, steps, user = {}) {
      const id = randomUUID();
      const requests = [];
      scripts.set(id, (request) => {
        const n = requests.push(keepRequests ? request : undefined) - 1;
        return Array.isArray(steps) ? steps[n] : steps(request, n);
      });
      return { chat: await env.start({ agent, id, user: { ...user, id } }), requests };
    },
  };
}

/** A script that calls `page` once in each of `count` rounds, and then answers. */
export const pages = (count, size) => (_request, n) => (n < count ? call('page', { n, size }) : 'Done.');

export const pageText = ({ n, size }) => `page ${n} `.padEnd(size, 'abcdefghij ');

export const say = async (chat, message, options) => (await chat.send(message, options)).result();

/** Every run of a conversation, oldest first. */
export async function runsOf(env, id) {
  const runs = [];
  let runId: string | undefined;
  do {
    const handle = env.client.temporal.workflow.getHandle(id, runId);
    const [description, { events }] = await Promise.all([handle.describe(), handle.fetchHistory()]);
    runs.unshift({ runId: description.runId, bytes: description.historySize, events });
    runId = events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId;
  } while (runId);
  return runs;
}

export const scheduledIn = (runs) =>
  runs.flatMap(({ events }) => events.flatMap((event) => event.activityTaskScheduledEventAttributes ?? []));

/** The JSON that a run was started with. */
export const carriedInto = ({ events }) =>
  Buffer.from(events[0].workflowExecutionStartedEventAttributes.input.payloads[0].data).toString();

/** The ids of the segments that hold a conversation's log. */
export async function segmentsOf(env, id) {
  const { sealed } = await env.client.temporal.workflow.getHandle(id).query('log', { from: 0 });
  return sealed.map((ref) => ref.id);
}
