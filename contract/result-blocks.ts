import { type Block, blocksOf, type Content } from './content.ts';
import { say } from './sentences.ts';

const isSearchResult = (block: Block): boolean => block.type === 'search_result';

/**
 * Arranges a tool's result as the API takes it. An upload may stand only in the message itself, and search results
 * share a result with no other kind of block, so text becomes one more search result and files follow the results.
 */
function arrange(result: Block, mayFollow: boolean): { result: Block; following: Block[] } {
  const blocks = blocksOf(result.content as Content);
  const search = blocks.find(isSearchResult);
  const mustMove = (block: Block) =>
    block.type === 'container_upload' || (search !== undefined && block.type !== 'text' && !isSearchResult(block));
  if (!search && !blocks.some(mustMove)) return { result, following: [] };
  const pointer = { type: 'text', text: mayFollow ? say.fileFollows : say.fileLeftOut };
  const content = blocks
    .map((block) => (mustMove(block) ? pointer : block))
    .map((block) => {
      if (!search || isSearchResult(block)) return block;
      // A request must have citations on for all of its search results, or for none.
      const citations = search.citations === undefined ? {} : { citations: search.citations };
      return { type: 'search_result', source: 'note', title: 'Note', content: [block], ...citations };
    });
  return { result: { ...result, content }, following: mayFollow ? blocks.filter(mustMove) : [] };
}

/** The message that answers a reply's calls. While a server-side call is open, nothing may follow the results. */
export function resultsMessage(results: Block[], { serverCallOpen }: { serverCallOpen: boolean }): Block[] {
  const arranged = results.map((result) => arrange(result, !serverCallOpen));
  return [...arranged.map(({ result }) => result), ...arranged.flatMap(({ following }) => following)];
}
