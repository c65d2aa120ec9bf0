import { call, thinking } from 'steadyhand/testing';

const blocksOf = ({ role, content }) =>
  (typeof content === 'string' ? [{ type: 'text', text: content }] : content).map(({ cache_control: _, ...block }) => ({
    role,
    ...block,
  }));

const textIn = (block) => (block.type === 'tool_result' ? blocksOf(block).map(textIn).join('') : (block.text ?? ''));

/** What the model has been given since its last reply, a text for each block. */
export function newsIn({ messages }) {
  const since = messages.findLastIndex(({ role }) => role === 'assistant') + 1;
  return messages.slice(since).flatMap(blocksOf).map(textIn);
}

/** A model that thinks, and then makes the call in each line such as `pay {"cents":5}`, or else repeats what it was given. */
export function commanded(request) {
  const news = newsIn(request);
  const lastCall = request.messages.flatMap(blocksOf).findLast(({ type }) => type === 'tool_use');
  const calls = [...news.at(-1).matchAll(/^(\w+) (\{.*\})$/gm)].map(([, tool, input]) =>
    call(tool, JSON.parse(input.replace('LAST_CALL', lastCall?.id))),
  );
  return [thinking('Let me see.'), ...(calls.length > 0 ? calls : [`Read: ${news.join(' | ')}`])];
}

/** The requests that do not begin with all of the request before them. */
export function changedPrefixes(requests) {
  const parts = requests.map(({ system, tools, messages }) =>
    [system, tools, ...messages.flatMap(blocksOf)].map((part) => JSON.stringify(part)),
  );
  return requests.filter((_, index) => parts[index - 1]?.some((part, at) => part !== parts[index][at]));
}
