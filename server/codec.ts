import type { Payload } from '@temporalio/common';
import { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { cors } from 'hono/cors';
import { z } from 'zod';
import { EncryptionCodec } from '../temporal/encryption.ts';
import { hasCode } from '../temporal/failures.ts';
import { encryptionKeysFrom } from '../temporal/settings.ts';
import { type Authenticated, privateResponses, requireUser } from './http/guards.ts';
import { invalid, notFound, Problem, toProblem } from './http/problem.ts';
import { parse, readJson } from './http/route.ts';
import { Checks } from './option-checks.ts';
import type { Authenticate } from './options.ts';

/** Who may read encrypted payloads, and from where. */
export interface CodecServerOptions {
  authenticate: Authenticate;
  /** Holders of this role can read every conversation of every tenant, so users who have a tenant are refused. */
  role: string;
  /** Where the Temporal UI is served from. */
  origins?: readonly string[];
  /** Default: `STEADYHAND_ENCRYPTION_KEYS`. */
  encryptionKeys?: string;
}

const BODY_BYTES = 16 * 1024 * 1024;

const bytes = z.string().transform((base64) => Buffer.from(base64, 'base64'));
const Payloads = z.object({
  payloads: z.array(z.object({ metadata: z.record(z.string(), bytes).nullish(), data: bytes.nullish() })).default([]),
});

const base64 = (value: Uint8Array | null | undefined): string => Buffer.from(value ?? []).toString('base64');

const toJson = ({ metadata, data }: Payload) => ({
  metadata: Object.fromEntries(Object.entries(metadata ?? {}).map(([name, value]) => [name, base64(value)])),
  data: base64(data),
});

/** Temporal's codec endpoint, through which its UI and CLI read and write encrypted payloads. */
export function createCodecServer(options: CodecServerOptions): Hono {
  const checks = new Checks('The codec server');
  checks.keys(options, ['authenticate', 'role', 'origins', 'encryptionKeys']);
  const { authenticate, origins = [] } = options;
  const role = options.role?.trim();
  const keys = encryptionKeysFrom(options.encryptionKeys);
  if (typeof authenticate !== 'function') checks.fail('needs authenticate, a function from the request to its user.');
  if (!role) checks.fail('needs a role. Name the one whose holders may read every conversation.');
  if (keys.ids.length === 0) checks.fail('has no keys. Set STEADYHAND_ENCRYPTION_KEYS.');
  const origin = origins.map(
    (given) =>
      URL.parse(given)?.origin ??
      checks.fail(`has the invalid origin "${given}". Write it like "https://temporal.example".`),
  );
  const codec = new EncryptionCodec(keys);
  const tooLarge = () => new Problem(413, 'too_large', `The body is over ${BODY_BYTES} bytes.`).toResponse();

  const routes = new Hono<Authenticated>();
  routes.use(privateResponses, cors({ origin, credentials: true, allowMethods: ['POST'] }));
  for (const way of ['encode', 'decode'] as const) {
    routes.post(
      `/${way}`,
      requireUser({ authenticate }),
      bodyLimit({ maxSize: BODY_BYTES, onError: tooLarge }),
      async (context) => {
        const { roles, tenant } = context.get('user');
        if (tenant !== undefined || !roles?.includes(role)) {
          throw new Problem(403, 'forbidden', `This needs the role ${role}, outside any tenant.`);
        }
        const { payloads } = parse(Payloads, await readJson(context), 'The body');
        return context.json({ payloads: (await codec[way](payloads)).map(toJson) });
      },
    );
  }
  return new Hono()
    .route('/', routes)
    .notFound(() => notFound('route').toResponse())
    .onError((error) => {
      const problem = hasCode(error, 'missing_key') ? invalid(error.message) : toProblem(error);
      if (problem.status >= 500) console.error(problem.cause);
      return problem.toResponse();
    });
}
