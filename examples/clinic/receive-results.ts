import { serve } from '@hono/node-server';
import { connect } from 'steadyhand/client';
import { labWebhook } from './lab-webhook.ts';

const secret = process.env.CLINIC_SECRET?.trim();
if (!secret)
  throw new Error('CLINIC_SECRET is not set. Start backend/serve.ts and export the settings that it prints.');
serve({ fetch: labWebhook(await connect(), secret).fetch, hostname: '127.0.0.1', port: 8711 });
