import { Hono } from 'hono';
import { Availability } from './http/availability.ts';
import {
  type Authenticated,
  allowOrigins,
  limitBody,
  privateResponses,
  refuseForgery,
  requireShownUser,
  requireUser,
} from './http/guards.ts';
import { Lists } from './http/lists.ts';
import { openApiDocument } from './http/openapi.ts';
import { notFound, toProblem, unavailable } from './http/problem.ts';
import { limitRate } from './http/rate-limit.ts';
import { RefusedDecisions } from './http/refused-decisions.ts';
import { run } from './http/route.ts';
import { type ServerOptions, toSettings } from './options.ts';
import { agUiRoute } from './protocols/ag-ui/route.ts';
import { chatRoutes } from './protocols/use-chat/routes.ts';
import { approvalRoutes } from './routes/approvals.ts';
import { conversationRoutes } from './routes/conversations.ts';
import { handOffRoutes } from './routes/hand-offs.ts';
import { meRoute } from './routes/me.ts';
import { operatorRoutes } from './routes/operators/index.ts';
import { pageRoutes } from './routes/pages.ts';
import { waitingRoutes } from './routes/waiting.ts';
import { Streams } from './streaming/streams.ts';

const ROUTES = [
  meRoute,
  ...conversationRoutes,
  ...chatRoutes,
  agUiRoute,
  ...approvalRoutes,
  ...waitingRoutes,
  ...handOffRoutes,
  ...operatorRoutes,
];

/** The HTTP API for front ends, as a Hono app. Its `fetch` takes a standard Request and gives a Response. */
export function createServer(options: ServerOptions): Hono {
  const settings = toSettings(options);
  const streams = new Streams(settings);
  const availability = new Availability(settings.client);
  const refusedDecisions = new RefusedDecisions(settings);
  const lists = new Lists(settings);
  const document = openApiDocument(ROUTES);

  const api = new Hono<Authenticated>();
  api.use('/v1/*', privateResponses);
  if (settings.cors) api.use('/v1/*', allowOrigins(settings.cors));
  api.use('/v1/*', requireUser(settings));
  api.use('/v1/approvals/:id/decision', refusedDecisions.middleware);
  api.use('/v1/*', refuseForgery(settings), requireShownUser, limitRate(settings));
  for (const route of ROUTES) {
    if (route.method === 'post') api.use(route.path, limitBody(settings, route));
    api[route.method](route.path, (context) =>
      availability.failFastOnOutage(
        run(route, { ...settings, context, user: context.get('user'), streams, lists, refusedDecisions }),
      ),
    );
  }

  const app = new Hono().basePath(settings.basePath);
  app.get('/healthz', (context) => context.json({ status: 'ok' }));
  app.get('/readyz', (context) => {
    const ready = () => context.json({ status: 'ready' });
    return availability.failFastOnOutage(
      availability.checkHealth().then(ready, (cause) => Promise.reject(unavailable(cause))),
    );
  });
  app.get('/openapi.json', (context) => context.json(document));
  app.route('/', api);
  if (settings.pages) app.route('/', pageRoutes(settings));
  app.notFound(() => notFound('route').toResponse());
  app.onError((error, { req }) => {
    const problem = toProblem(error);
    if (problem.status >= 500 && !req.raw.signal.aborted) settings.onError(problem.cause);
    return problem.toResponse();
  });
  return app;
}
