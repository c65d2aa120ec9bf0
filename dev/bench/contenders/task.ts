/** The agent that every contender runs. */
export const AGENT = { model: 'claude-sonnet-5-6', system: 'You read pages until the job is done.', maxTokens: 16_000 };

export const TOOL = { name: 'read_page', description: 'Reads one page, and returns its text.' };

export interface Page {
  round: number;
  part: number;
  bytes: number;
  ms: number;
}

export const pageText = ({ round, part, bytes }: Omit<Page, 'ms'>): string =>
  `Page ${round}.${part}:`.padEnd(bytes, ' lorem ipsum');

export async function readPage(page: Page): Promise<string> {
  if (page.ms > 0) await new Promise((done) => setTimeout(done, page.ms));
  return pageText(page);
}
