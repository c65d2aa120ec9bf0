import { randomBytes } from 'node:crypto';
import { startClinic } from './clinic.ts';

const clinic = await startClinic();
console.log(`The clinic is running. Give the worker and the client these settings:
export CLINIC_URL=${clinic.url}
export STEADYHAND_TOKEN_KEYS=demo:${randomBytes(32).toString('base64')}

The patient "pat" is signed in for an hour, with this token:
${await clinic.signIn('pat')}`);
