import { STATUS_CODES } from 'node:http';
import { z } from 'zod';
import type { Route } from './route.ts';
import { problem } from './schemas.ts';

const PARAMETER = /:(\w+)/g;

function toJson(schema: z.ZodType, io: 'input' | 'output') {
  const { $schema: _dialect, ...json } = z.toJSONSchema(schema, { io });
  return json;
}

const content = (type: string, schema: z.ZodType, io: 'input' | 'output' = 'output') => ({
  content: { [type]: { schema: toJson(schema, io) } },
});

function parametersOf({ path, query, headers = {} }: Route): object[] {
  const text = { type: 'string' };
  const inPath = { in: 'path', required: true, description: 'Percent-encoded.', schema: text };
  const fields = Object.entries((query && toJson(query, 'input').properties) ?? {});
  return [
    ...Array.from(path.matchAll(PARAMETER), ([, name]) => ({ name, ...inPath })),
    ...fields.map(([name, schema]) => ({ name, in: 'query', schema })),
    ...Object.entries(headers).map(([name, description]) => ({ name, in: 'header', description, schema: text })),
  ];
}

function operationOf(route: Route): object {
  const responses = Object.entries(route.responses).map(([status, body]) => [
    status,
    {
      description: STATUS_CODES[status],
      ...(body && ('stream' in body ? content('text/event-stream', body.stream) : content('application/json', body))),
    },
  ]);
  return {
    operationId: route.name,
    summary: route.summary,
    parameters: parametersOf(route),
    requestBody: route.body && { required: true, ...content('application/json', route.body, 'input') },
    responses: { ...Object.fromEntries(responses), default: { $ref: '#/components/responses/problem' } },
  };
}

export function openApiDocument(routes: Route[]): object {
  const paths: Record<string, object> = {};
  for (const route of routes) {
    const path = route.path.replace(PARAMETER, '{$1}');
    paths[path] = { ...paths[path], [route.method]: operationOf(route) };
  }
  return {
    openapi: '3.1.0',
    info: { title: 'Steadyhand', version: '1' },
    // Relative to the document, so that it holds under any mount path.
    servers: [{ url: '.' }],
    security: [{ bearer: [] }],
    paths,
    components: {
      securitySchemes: { bearer: { type: 'http', scheme: 'bearer' } },
      responses: { problem: { description: 'A problem', ...content('application/problem+json', problem) } },
    },
  };
}
