import { expireHandOff } from '../rules/hand-off.ts';
import { deliverDueNews } from '../rules/news.ts';
import { nextAlarm } from '../rules/status.ts';
import { until } from '../sdk/until.ts';
import { type Conversation, momentOf } from './steps.ts';

/** One timer serves everything that is scheduled, and the end of a hand-off. */
export async function keepAlarms({ state }: Conversation): Promise<never> {
  for (;;) {
    await until(() => nextAlarm(state) !== undefined);
    const at = nextAlarm(state) ?? 0;
    // An alarm that only moves later keeps its timer, which spares the history an event for each message from staff.
    const isOff = () => (nextAlarm(state) ?? 0) < at;
    if (await until(isOff, { at, summary: 'Wait for what is scheduled' })) continue;
    expireHandOff(momentOf(state));
    deliverDueNews(momentOf(state));
  }
}
