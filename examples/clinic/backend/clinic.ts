// A stand-in for a clinic's booking system. It knows nothing of Steadyhand.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { type Context, Hono } from 'hono';
import { bearerAuth } from 'hono/bearer-auth';
import { HTTPException } from 'hono/http-exception';
import { jwtVerify, SignJWT } from 'jose';
import { z } from 'zod';
import type { Appointment } from '../records.ts';
import { Diary } from './diary.ts';
import { Lab } from './lab.ts';

interface ClinicOptions {
  /** Awaited once a change is made and before the clinic replies. If it throws, the reply is a 500. */
  afterCommit?(): unknown;
  /** Delivers the clinic's webhook, whose path is `/lab-results`. */
  webhook?(request: RequestInit): unknown;
  onText?(text: { patientId: string; text: string }): void;
}

export interface Clinic {
  url: string;
  diary: Diary;
  lab: Lab;
  /** What the clinic and the application that it trusts know each other by. */
  sharedSecret: string;
  /** Stands in for the patient portal's sign-in, and gives the token that it would. */
  signIn(patientId: string, expiresAt?: Date): Promise<string>;
  close(): void;
}

const Search = z.object({ from: z.string().default(''), limit: z.coerce.number().int().min(1).max(20) });
const NewBooking = z.object({ slotId: z.string(), reason: z.string() });
const Cancellation = z.object({ appointmentId: z.string(), startsAt: z.string() });
const Move = Cancellation.extend({ slotId: z.string(), reference: z.string() });
const Watch = z.object({ reference: z.string().min(1) });
const Text = z.object({ id: z.string(), patientId: z.string(), text: z.string() });

type Parts = Pick<Clinic, 'diary' | 'lab' | 'sharedSecret'>;

function routes(secret: Uint8Array, { diary, lab, sharedSecret }: Parts, { afterCommit, onText }: ClinicOptions): Hono {
  const sentTexts = new Set<string>();
  const replies = new Map<string, Appointment>();
  const moves = new Map<string, Appointment>();

  async function patientOf(c: Context): Promise<string> {
    const token = c.req.header('authorization')?.replace('Bearer ', '') ?? '';
    const patientId = (await jwtVerify(token, secret).catch(() => undefined))?.payload.sub;
    if (patientId && patientId === c.req.param('id')) return patientId;
    throw new HTTPException(401, { message: 'The sign-in is not valid for this patient. They must sign in again.' });
  }

  /** A request that repeats an Idempotency-Key gets the first reply, and changes nothing. */
  async function oncePerKey(c: Context, change: (patientId: string) => Appointment): Promise<Response> {
    const patientId = await patientOf(c);
    const key = `${patientId} ${z.uuid().parse(c.req.header('idempotency-key'))}`;
    if (!replies.has(key)) {
      replies.set(key, { ...change(patientId) });
      await afterCommit?.();
    }
    return c.json(replies.get(key));
  }

  return new Hono()
    .onError((error, c) => {
      if (error instanceof HTTPException) return error.getResponse();
      return error instanceof z.ZodError ? c.text(z.prettifyError(error), 400) : c.text('Internal error.', 500);
    })
    .get('/slots', (c) => {
      const { from, limit } = Search.parse(c.req.query());
      const slots = diary.slots(from);
      return c.json({ slots: slots.slice(0, limit), more: slots.length > limit });
    })
    .get('/slots/:slotId', (c) => c.json(diary.slot(c.req.param('slotId'))))
    .get('/patients/:id/appointments', async (c) => c.json(diary.appointments(await patientOf(c))))
    .post('/patients/:id/appointments', async (c) => {
      const { slotId, reason } = NewBooking.parse(await c.req.json());
      return oncePerKey(c, (patientId) => diary.book(patientId, slotId, reason));
    })
    .post('/patients/:id/cancellations', async (c) => {
      const { appointmentId, startsAt } = Cancellation.parse(await c.req.json());
      return oncePerKey(c, (patientId) => diary.cancel(patientId, appointmentId, startsAt));
    })
    .post('/patients/:id/moves', async (c) => {
      // Like many an older endpoint, this one takes no idempotency key. It only files the move under a reference.
      const patientId = await patientOf(c);
      const { appointmentId, startsAt, slotId, reference } = Move.parse(await c.req.json());
      const moved = { ...diary.move(patientId, appointmentId, startsAt, slotId) };
      moves.set(`${patientId} ${reference}`, moved);
      await afterCommit?.();
      return c.json(moved);
    })
    .post('/patients/:id/lab-watches', async (c) =>
      c.json({ result: lab.watch(await patientOf(c), Watch.parse(await c.req.json()).reference) }),
    )
    .post('/texts', bearerAuth({ token: sharedSecret }), async (c) => {
      const { id, ...text } = Text.parse(await c.req.json());
      if (!sentTexts.has(id)) onText?.(text);
      sentTexts.add(id);
      return c.json({});
    })
    .get('/patients/:id/moves/:reference', async (c) =>
      c.json({ moved: moves.get(`${await patientOf(c)} ${c.req.param('reference')}`) }),
    );
}

/** Starts the clinic on a free loopback port. Its records last as long as the process. */
export async function startClinic(options: ClinicOptions = {}): Promise<Clinic> {
  const secret = randomBytes(32);
  const sharedSecret = randomBytes(24).toString('hex');
  const headers = { authorization: `Bearer ${sharedSecret}`, 'content-type': 'application/json' };
  const lab = new Lab((report) => options.webhook?.({ method: 'POST', headers, body: JSON.stringify(report) }));
  const parts = { diary: new Diary(), lab, sharedSecret };
  const app = routes(secret, parts, options);
  const server = createServer(getRequestListener(app.fetch, { overrideGlobalObjects: false }));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    ...parts,
    signIn: (patientId, expiresAt = new Date(Date.now() + 3_600_000)) =>
      new SignJWT()
        .setProtectedHeader({ alg: 'HS256' })
        .setSubject(patientId)
        .setExpirationTime(expiresAt)
        .sign(secret),
    close: () => server.close().closeAllConnections(),
  };
}
