import { z } from 'zod';
import { route } from '../../http/route.ts';
import { pauseRoutes } from './pauses.ts';
import { requireOperator } from './role.ts';
import { spendingRoutes } from './spending.ts';
import { unknownWriteRoutes } from './unknown-writes.ts';

const named = z.object({ name: z.string() });

const agentsRoute = route({
  method: 'get',
  path: '/v1/agents',
  name: 'listAgents',
  summary: "For operators: the names of a worker's agents and their tools",
  responses: {
    200: z.object({ agents: z.array(named.extend({ tools: z.array(named.extend({ subAgent: named.optional() })) })) }),
  },
  async handle(caller) {
    requireOperator(caller, 'list agents and tools');
    return caller.context.json({ agents: (await caller.client.inbox.names()).agents });
  },
});

export const operatorRoutes = [...unknownWriteRoutes, ...pauseRoutes, ...spendingRoutes, agentsRoute];
