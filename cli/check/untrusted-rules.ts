import type { Tool } from '../../definitions/tool.ts';
import { argumentsOf, isFreeForm } from './arguments.ts';
import { quoteAll, type RuleFinding } from './finding.ts';
import type { InspectedAgent } from './inspect.ts';
import { alwaysNeedsApproval, reachedFrom, serverToolName, untrustedReaching } from './untrusted-flow.ts';
import { wordSet, wordsOf } from './words.ts';

type Found = [RuleFinding, Tool[]];

const WRITTEN_BY_OUTSIDERS = wordSet(`
  mail mails email emails gmail inbox mailbox messages message sms slack ticket tickets comment comments reviews
  attachment attachments tweet tweets posts feed rss web webpage website url browse browser scrape crawl internet`);
const ABOUT_THE_CHANNEL = wordSet(
  'address addresses count status settings preferences template templates price prices',
);
const OPEN_SERVER_TOOL = /^(?:web_search|web_fetch|mcp_toolset)/;

/** A sub-agent changes things only through its own tools. */
const canRunUnasked = (tool: Tool): boolean => tool.effect !== 'read' && !tool.subAgent && !alwaysNeedsApproval(tool);

/** Why outsiders seem able to write a read's results, if they do. */
function signOfOutsiders(tool: Tool, { toolsetOf }: InspectedAgent): string | undefined {
  if (tool.effect !== 'read' || tool.subAgent) return undefined;
  if (toolsetOf.has(tool)) return `It comes from the MCP server ${JSON.stringify(toolsetOf.get(tool))}`;
  const words = wordsOf(tool.name);
  // What follows "by" is the key of a lookup, as in `find_order_by_email`.
  const subject = words.includes('by') ? words.slice(0, words.indexOf('by')) : words;
  const word = !ABOUT_THE_CHANNEL.has(subject.at(-1) ?? '') && subject.find((one) => WRITTEN_BY_OUTSIDERS.has(one));
  if (word) return `"${word}" sounds like text that outsiders write`;
  const address = argumentsOf(tool).find((one) => isFreeForm(one) && /^ur[li]s?$/.test(one.words.at(-1) ?? ''));
  return address && `It reads whatever is at ${JSON.stringify(address.path)}`;
}

/** An explicit `untrusted: false` says that someone has thought about it. */
function* unmarked(agent: InspectedAgent, agents: readonly InspectedAgent[]): Generator<Found> {
  const reached = reachedFrom(agent, agents, (tool) => !alwaysNeedsApproval(tool));
  const writes = reached.flatMap(({ tools }) => tools.filter(canRunUnasked)).map(({ name }) => name);
  if (writes.length === 0) return;
  const finding = (sign: string): RuleFinding => ({
    code: 'unmarked-untrusted',
    reason: `${sign}, and it is not marked. An instruction planted in a result could run ${quoteAll(writes)} with nobody asked.`,
    fix: 'Set untrusted: true, so that later writes go to the user. If only your own people write it, set untrusted: false.',
  });
  for (const tool of agent.tools) {
    const sign = tool.untrusted === undefined && signOfOutsiders(tool, agent);
    if (sign) yield [finding(sign), [tool]];
  }
  for (const tool of agent.serverTools ?? []) {
    if (tool.untrusted !== undefined || !OPEN_SERVER_TOOL.test(String(tool.type))) continue;
    const name = JSON.stringify(serverToolName(tool));
    yield [finding(`The server tool ${name} of "${agent.name}" returns what outsiders write`), []];
  }
}

function* unguarded(agent: InspectedAgent, agents: readonly InspectedAgent[]): Generator<Found> {
  const isOpen = (tool: Tool) => tool.afterUntrusted === 'allow' && !alwaysNeedsApproval(tool);
  const read = untrustedReaching(agents, isOpen).get(agent) ?? [];
  if (read.length === 0) return;
  for (const tool of agent.tools.filter((one) => canRunUnasked(one) && isOpen(one))) {
    const finding: RuleFinding = {
      code: 'unguarded-after-untrusted',
      reason: `What outsiders write reaches agent "${agent.name}" from ${quoteAll(read)}, and this ${tool.effect} can then run with nobody asked.`,
      fix: 'Remove afterUntrusted: "allow", or do the reading in a sub-agent whose output has only enums, numbers and booleans.',
    };
    yield [finding, [tool]];
  }
}

function* untrustedSources({ tools }: InspectedAgent): Generator<Found> {
  const untrusted = tools.filter((tool) => tool.untrusted).map(({ name }) => name);
  for (const tool of tools) {
    for (const [path, sources] of Object.entries(tool.sources)) {
      const whole = untrusted.filter((name) => sources.includes(name));
      if (whole.length === 0) continue;
      const finding: RuleFinding = {
        code: 'untrusted-source',
        reason: `${quoteAll([path])} may come from anywhere in a result of ${quoteAll(whole)}, where an outsider can write it.`,
        fix: 'Name a field that only your own system fills, as { tool, path }, or take the value { from: "user" }.',
      };
      yield [finding, [tool]];
    }
  }
}

/** Each finding comes with the tool that it is about, if any. */
export const untrustedRules = (agent: InspectedAgent, agents: readonly InspectedAgent[]): Found[] => [
  ...unguarded(agent, agents),
  ...unmarked(agent, agents),
  ...untrustedSources(agent),
];
