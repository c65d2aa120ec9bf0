import { describeTenant } from '../contract/approvals.ts';
import type { WaitingCall, WaitKind } from '../contract/waiting.ts';
import type { ConversationNews, HandOff, ScheduledNews, Staff } from '../contract/waking.ts';
import { describePerson } from './descriptions.ts';
import { table } from './output.ts';
import { shellWord } from './terminal-text.ts';

const WAITS_FOR: Record<WaitKind, string> = {
  job: 'a job',
  question: "the user's answer",
  client_tool: "the user's browser",
};

export const SPEAKERS: Record<ConversationNews['from'], string> = {
  backend: 'an event from the backend',
  follow_up: "the agent's follow-up",
};

export const describeWaitingCall = (call: WaitingCall): string =>
  table([
    ['Waiting call', call.completionId],
    ['Tool', call.tool],
    ['Arguments', JSON.stringify(call.input)],
    ['Waits for', `${WAITS_FOR[call.kind]}${call.background ? ', in the background' : ''}`],
    ['Progress', call.progress],
    ['Since', call.since],
    ['Expires', call.expiresAt],
  ]);

export const describeWait = ({ kind, completionId }: WaitingCall): string =>
  `This waits for ${WAITS_FOR[kind]}: steadyhand calls complete ${shellWord(completionId)} --result JSON`;

export const describeScheduled = (news: ScheduledNews): string =>
  table([
    ['Scheduled', news.id],
    ['Due', news.at],
    ['What', `${SPEAKERS[news.from]}${news.reply ? '' : ', which gets no answer'}`],
    ['Text', news.text],
  ]);

export const describeStaff = (to: Staff): string => `role ${to.role}${describeTenant({ ...to, count: 1 })}`;

export const handOffRows = (handOff: HandOff): (string | undefined)[][] => [
  ['Handed off', `to ${describeStaff(handOff.to)}, by the ${handOff.by}`],
  ['Reason', handOff.reason],
  ['Taken by', handOff.takenBy && describePerson(handOff.takenBy)],
  ['Since', handOff.since],
  ['Expires', handOff.expiresAt],
];
