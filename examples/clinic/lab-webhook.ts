import { Hono } from 'hono';
import { bearerAuth } from 'hono/bearer-auth';
import type { Client } from 'steadyhand/client';
import { z } from 'zod';

const Report = z.object({ reference: z.string(), result: z.object({ test: z.string(), finding: z.string() }) });

/** The route of your back end to which the clinic posts a result. Its `reference` is the call's `completionId`. */
export const labWebhook = (client: Client, secret: string): Hono =>
  new Hono().post('/lab-results', bearerAuth({ token: secret }), async (c) => {
    const report = Report.safeParse(await c.req.json().catch(() => undefined));
    if (!report.success) return c.text(z.prettifyError(report.error), 400);
    const { status } = await client.calls.complete(report.data.reference, { result: report.data.result });
    // The clinic may post twice: the second one is `already_settled`, and changes nothing.
    return c.json({ status }, status === 'not_found' ? 404 : status === 'invalid' ? 400 : 200);
  });
