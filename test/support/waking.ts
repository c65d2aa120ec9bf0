import { collect } from './agents.ts';
import { changedPrefixes, commanded } from './commanded-model.ts';
import { eventually } from './poll.ts';

/** Waits until the conversation has this many waiting calls, and returns them. */
export const waitingCalls = (chat, count = 1) =>
  eventually(async () => {
    const { waitingCalls } = await chat.state();
    if (waitingCalls.length !== count) throw new Error(`${waitingCalls.length} calls wait, not ${count}.`);
    return waitingCalls;
  });

export const eventsOf = async (chat, type) =>
  (await collect(chat.events({ until: (await chat.state()).cursor }))).filter((event) => event.type === type);

export const outcomesOf = async (chat) =>
  (await eventsOf(chat, 'call_finished')).map(({ tool, outcome }) => `${tool} ${outcome}`);

/** The result of the turn that reports a call in the background. */
export async function reportOf(chat, callId) {
  for await (const event of chat.events()) {
    if (event.type === 'turn_finished' && event.turnId === `report:${callId}`) return event.result;
  }
}

/** Scenarios with the commanded model, none of which may change what that model has already been sent. */
export const withCommandedModel = (scenario) => (title, options, body) =>
  scenario(title, { script: commanded, ...options }, async (scene) => {
    await body(scene);
    scene.expect(changedPrefixes(scene.requests)).toEqual([]);
  });
