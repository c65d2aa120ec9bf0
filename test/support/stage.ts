import { fault, testAgent, transcriptProblems } from 'steadyhand/testing';
import { afterAll, beforeAll, test } from 'vitest';
import { agent, collect, resultsOf } from './agents.ts';

/**
 * Lets a file's tests share one worker and run side by side. Each scenario has an agent, a script and a conversation
 * of its own, and must leave a valid transcript.
 */
export function stage(config = {}, options = {}) {
  const scenes = new Map();
  const sceneOf = (request) => scenes.get(/scene-\d+/.exec(JSON.stringify(request.system))[0]);
  let env;

  beforeAll(async () => {
    env = await testAgent(
      { ...config, agents: [...scenes.values()].map((scene) => scene.agent) },
      {
        ...options,
        claude: { record: false, onRequest: (request) => sceneOf(request).requests.push(request) },
        script: (request) => sceneOf(request).next(request),
      },
    );
  });
  afterAll(() => env.close());

  return function scenario(title, { tools, script = [], user, ...agentOptions }, body) {
    const name = `scene-${scenes.size}`;
    const steps = typeof script === 'function' ? [] : [...script];
    const next = (request) =>
      typeof script === 'function'
        ? script(request)
        : (steps.shift() ?? fault.status(400, { message: 'Script over.' }));
    const requests = [];
    scenes.set(name, { agent: agent(tools, { name, system: name, ...agentOptions }), requests, next });

    test.concurrent(title, async ({ expect }) => {
      const chat = await env.start({ agent: name, user });
      await body({
        expect,
        env,
        chat,
        requests,
        agentName: name,
        ask: async (message = 'Go', sendOptions = {}) => (await chat.send(message, sendOptions)).result(),
        results: async () => resultsOf(await chat.transcript()),
        audit: async (type) => (await collect(chat.audit())).filter((record) => record.type === type),
        approvals: (count) => env.waitForApprovals(chat, count),
        decide: (approval, verdict, approver, rest = {}) =>
          env.client.approvals.decide(approval.id, { verdict, approver, ...rest }),
        handle: env.client.temporal.workflow.getHandle(chat.id),
      });
      expect(steps, 'unused steps').toEqual([]);
      const transcript = await chat.transcript();
      if (transcript.length > 0) expect(transcriptProblems(transcript)).toEqual([]);
    });
  };
}

/** A promise that a test opens by hand, to hold a tool in flight. */
export function latch() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}
