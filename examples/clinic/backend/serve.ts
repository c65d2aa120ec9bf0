import { randomBytes } from 'node:crypto';
import { createInterface } from 'node:readline';
import { startClinic } from './clinic.ts';

const clinic = await startClinic({
  webhook: (request) => fetch('http://127.0.0.1:8711/lab-results', request),
  onText: ({ patientId, text }) => console.log(`A text to ${patientId}: ${JSON.stringify(text)}`),
});
console.log(`The clinic is running. Give the worker and the client these settings:
export CLINIC_URL=${clinic.url}
export CLINIC_SECRET=${clinic.sharedSecret}
export STEADYHAND_TOKEN_KEYS=demo:${randomBytes(32).toString('base64')}

The patient "pat" is signed in for an hour, with this token:
${await clinic.signIn('pat')}

Press Enter to have the lab report pat's result.`);

for await (const _line of createInterface({ input: process.stdin })) {
  await clinic.lab.report('pat', { test: 'Ferritin', finding: 'Within the normal range.' }).then(
    () => console.log('The lab has reported.'),
    () => console.log('The result could not be posted. Start receive-results.ts, and press Enter again.'),
  );
}
