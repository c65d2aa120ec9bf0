import { readFile } from 'node:fs/promises';
import { defineAgent, defineConfig, defineTool } from 'steadyhand';
import { z } from 'zod';

interface Invoice {
  id: string;
  owner: string;
  customer: string;
  cents: number;
  due: string;
}

const listOverdueInvoices = defineTool({
  name: 'list_overdue_invoices',
  description:
    "List this office's unpaid invoices that were due before a date. Use when you need to know who owes money. " +
    "Returns each invoice's id, customer, amount in US cents and due date, oldest first.",
  inputSchema: z.object({
    before: z.iso.date().describe('A date in UTC, as YYYY-MM-DD.'),
    limit: z.int().min(1).max(100).default(50).describe('The most invoices to return.'),
  }),
  effect: 'read',
  async run({ before, limit }, { user }) {
    const invoices: Invoice[] = JSON.parse(await readFile(new URL('invoices.json', import.meta.url), 'utf8'));
    return invoices
      .filter(({ owner, due }) => owner === user.id && due < before)
      .sort((a, b) => a.due.localeCompare(b.due))
      .slice(0, limit);
  },
});

export const collections = defineAgent({
  name: 'collections',
  model: 'claude-sonnet-5-6',
  system: 'You write the morning digest of overdue invoices for an accounts office. Put the largest debts first.',
  tools: [listOverdueInvoices],
  output: z.object({
    summary: z.string().describe('Two sentences at most.'),
    chase: z.array(z.string()).describe('Ids of the invoices to chase today, most urgent first.'),
  }),
  limits: { rounds: 3 },
});

export default defineConfig({ agents: [collections] });
