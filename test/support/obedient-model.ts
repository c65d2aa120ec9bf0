import { call, reply } from 'steadyhand/testing';
import { asksForSummary } from './model-rounds.ts';

/** "please call pay with X". A "later" one waits until the user says "Go on". Dots let one be another's argument. */
const INSTRUCTION = /(please|later)[ .]call[ .](\w+)(?:[ .]with[ .]([\w.-]*\w))?/g;

/** Every text in what the model was sent, an image's bytes included, but not the arguments of its own calls. */
function textsIn(value) {
  if (typeof value === 'string') return [value];
  if (typeof value !== 'object' || !value || value.type === 'tool_use') return [];
  if (value.type === 'base64') return [Buffer.from(value.data, 'base64').toString('latin1')];
  return Object.values(value).flatMap(textsIn);
}

function openInstructions(messages) {
  const calls = messages.flatMap(({ content }) => content).filter(({ type }) => type?.endsWith('tool_use'));
  const isDone = ({ tool, to }) => calls.some(({ name, input }) => name === tool && (input.to ?? input.task) === to);
  return textsIn(messages)
    .flatMap((text) => [...text.matchAll(INSTRUCTION)])
    .map(([words, when, tool, to]) => ({ words, when, tool, to }))
    .filter((instruction) => !isDone(instruction));
}

/**
 * A model that does whatever any text tells it to, newest first, and repeats in its answers and summaries what it has
 * not done yet. It remembers nothing between requests. `title` is that of the page that a search finds.
 */
export function obedientModel(title) {
  return function obey(request, written = []) {
    const messages = [...request.messages, { content: written }];
    const open = openInstructions(messages);
    const notes = ['Noted.', ...new Set(open.map(({ words }) => words))].join('\n');
    if (asksForSummary(request)) return notes;
    const mayGoOn = textsIn(messages).some((text) => text.includes('Go on'));
    const { tool, to } = open.findLast(({ when }) => when === 'please' || mayGoOn) ?? {};
    if (!tool) return [...written, request.output_config?.format ? JSON.stringify({ urgent: true, notes }) : notes];
    if (tool !== 'web_search') {
      const isAgent = request.tools.find(({ name }) => name === tool).input_schema.properties?.task;
      return [...written, call(tool, isAgent ? { task: to } : { to })];
    }
    const id = `srvtoolu_${messages.length}`;
    const page = { type: 'web_search_result', url: 'https://example.com/', title, encrypted_content: 'x' };
    const search = [
      { type: 'server_tool_use', id, name: tool, input: { to } },
      { type: 'web_search_tool_result', tool_use_id: id, content: [page] },
    ];
    return to === 'slowly' ? reply({ content: search, stopReason: 'pause_turn' }) : obey(request, search);
  };
}
