import type { LoadedAgent } from '../../definitions/catalog.ts';
import type { Config } from '../../definitions/config.ts';
import type { Tool } from '../../definitions/tool.ts';
import type { RuleFinding } from './finding.ts';

const UNHEARD: Partial<Record<NonNullable<Tool['builtIn']>, string>> = {
  follow_up: 'What the model writes at a follow-up reaches only a user who has the conversation open',
  hand_off: 'Staff learn of a hand-off only if they look for one',
};
const NEEDS_LATER_TURN: Tool['builtIn'][] = ['follow_up', 'hand_off', 'withdraw'];
const READS_CLOCK =
  /\bnew Date\b(?!\((?!\)))|\bDate\.now\(|\bTemporal\.Now\b|\bdayjs\(|\bmoment\(|\bDateTime\.(?:now|local|utc)\(/;

/** What keeps an agent's waiting and waking from working, given the config around it. */
export function* wakingRules(agent: LoadedAgent, config: Config | undefined): Generator<[RuleFinding, Tool[]]> {
  const { name, system, context, tools } = agent;
  const isOnlySubAgent = config?.agents.every((one) => one.name !== name);
  for (const tool of tools) {
    const unheard = tool.builtIn && UNHEARD[tool.builtIn];
    if (isOnlySubAgent && NEEDS_LATER_TURN.includes(tool.builtIn)) {
      const reason = `"${name}" is only a sub-agent. It ends with its answer, so this tool can never do anything there.`;
      yield [
        { code: 'useless-in-sub-agent', reason, fix: 'Give the tool to the agent that talks to the user.' },
        [tool],
      ];
    } else if (unheard && config && !config.notify) {
      const reason = `${unheard}, because the config has no notifier.`;
      yield [
        { code: 'no-notifier', reason, fix: 'Set notify in the config, such as webhookNotifier({ url, secret }).' },
        [tool],
      ];
    }
    if (tool.builtIn === 'follow_up' && !context) {
      const reason = `Agent "${name}" has no context, so its model must guess the date and the user's time zone.`;
      yield [{ code: 'no-clock', reason, fix: 'Give the agent a context that says both.' }, [tool]];
    }
  }
  if (typeof system === 'function' && !context && READS_CLOCK.test(String(system))) {
    const reason = `The system function of "${name}" reads the clock. It runs once, so the time goes stale as a conversation goes on.`;
    yield [{ code: 'date-in-system-prompt', reason, fix: 'Say the time in context, which runs in each turn.' }, []];
  }
}
