import { type ApprovalRule, defineTool, followUp, type ToolContext, type User, waitFor } from 'steadyhand';
import { z } from 'zod';
import { askAsPatient, askClinic } from './clinic-api.ts';
import { type Appointment, inWords, type LabResult, type Slot } from './records.ts';

const NOTICE_MS = 24 * 3_600_000;
const APPOINTMENT_SOURCES = ['list_appointments', 'book_appointment', 'reschedule_appointment'];

/** Visitors may look for slots. Everything else is for registered patients. */
const isPatient = (user: User): boolean => user.roles?.includes('patient') === true;

const existingAppointment = z.object({
  appointmentId: z.string().describe('From list_appointments.'),
  startsAt: z.iso.datetime().describe('When it starts now, as list_appointments gives it: ISO 8601 in UTC.'),
});

/**
 * The front desk may take hours, so the conversation goes on meanwhile. The rule can trust the model's `startsAt`
 * because the clinic refuses a change whose `startsAt` is not the appointment's.
 */
const shortNotice: ApprovalRule<{ startsAt: string }> = {
  by: { role: 'front-desk' },
  when: ({ startsAt }) => Date.parse(startsAt) - Date.now() < NOTICE_MS,
  background: true,
  expiresIn: '12 hours',
};

async function slotInWords(slotId: string, context: ToolContext): Promise<string> {
  return inWords(await askClinic<Slot>(context, `/slots/${encodeURIComponent(slotId)}`));
}

async function appointmentInWords(appointmentId: string, context: ToolContext): Promise<string> {
  const appointments = await askAsPatient<Appointment[]>(context, '/appointments');
  const found = appointments.find((one) => one.appointmentId === appointmentId);
  return found ? `the appointment on ${inWords(found)}` : 'an appointment that is no longer listed';
}

export const findSlots = defineTool({
  name: 'find_slots',
  description:
    'Find free times at the clinic, earliest first. ' +
    'Use when someone asks when they can be seen, and before booking or moving an appointment. It reserves nothing. ' +
    'Returns each slot’s slotId, start time in UTC and clinician, and more: true if there are later ones.',
  inputSchema: z.object({
    from: z.iso.date().optional().describe('The first day to search, as YYYY-MM-DD in UTC. Default: today.'),
    limit: z.int().min(1).max(20).default(6).describe('The most slots to return.'),
  }),
  effect: 'read',
  run: ({ from = '', limit }, context) =>
    askClinic<{ slots: Slot[]; more: boolean }>(context, `/slots?from=${from}&limit=${limit}`),
});

export const listAppointments = defineTool({
  name: 'list_appointments',
  description:
    'List the patient’s own appointments. ' +
    'Use when they ask what they have booked, and before reschedule_appointment or cancel_appointment. ' +
    'Do not use for free times: that is find_slots. ' +
    'Returns each one’s appointmentId, start time in UTC, clinician and status (booked or cancelled).',
  inputSchema: z.object({}),
  effect: 'read',
  availableTo: isPatient,
  run: (_, context) => askAsPatient<Appointment[]>(context, '/appointments'),
});

export const bookAppointment = defineTool({
  name: 'book_appointment',
  description:
    'Book a free slot as a new appointment for the patient. ' +
    'Use when they have chosen a slot and said what the visit is for. ' +
    'Do not use to change the time of an appointment they have: that is reschedule_appointment. ' +
    'The patient is asked to confirm, so do not ask yourself. Returns the appointment with its appointmentId.',
  inputSchema: z.object({
    slotId: z.string().describe('From find_slots.'),
    reason: z.string().min(3).max(300).describe('What the visit is for, in the patient’s words, for the clinician.'),
  }),
  effect: 'idempotent-write',
  // One patient and one slot make one booking, even if it is asked for in two conversations.
  // This is safe only because a freed slot gets a new id: booking it again must not replay the old reply.
  key: ({ slotId }) => slotId,
  sources: { slotId: ['find_slots'] },
  secret: ['reason'],
  availableTo: isPatient,
  approval: {
    by: 'user',
    expiresIn: '1 hour',
    describe: async ({ slotId }, context) => `Book ${await slotInWords(slotId, context)}.`,
  },
  run: (booking, context) => askAsPatient<Appointment>(context, '/appointments', booking),
});

export const rescheduleAppointment = defineTool({
  name: 'reschedule_appointment',
  description:
    'Move one of the patient’s appointments to a free slot, and give up its old time, in one step. ' +
    'Use when they want another time, instead of cancel_appointment followed by book_appointment. ' +
    'The patient is asked to confirm; with under 24 hours’ notice the front desk must agree too. ' +
    'Returns the appointment at its new time.',
  inputSchema: existingAppointment.extend({ slotId: z.string().describe('The new slot, from find_slots.') }),
  // The clinic takes no idempotency key for a move, so it is never simply repeated.
  effect: 'write',
  sources: { appointmentId: APPOINTMENT_SOURCES, slotId: ['find_slots'] },
  availableTo: isPatient,
  approval: [
    {
      by: 'user',
      describe: async ({ appointmentId, slotId }, context) =>
        `Move ${await appointmentInWords(appointmentId, context)} to ${await slotInWords(slotId, context)}.`,
    },
    shortNotice,
  ],
  run: (move, context) => askAsPatient<Appointment>(context, '/moves', { ...move, reference: context.idempotencyKey }),
  async reconcile(_, context) {
    const { moved } = await askAsPatient<{ moved?: Appointment }>(context, `/moves/${context.idempotencyKey}`);
    return moved ? { status: 'applied', result: moved } : { status: 'not_applied' };
  },
});

export const cancelAppointment = defineTool({
  name: 'cancel_appointment',
  description:
    'Cancel one of the patient’s appointments, and free its time for others. It cannot be undone. ' +
    'Use when they no longer want to be seen. Do not use if they want another time: that is reschedule_appointment. ' +
    'The patient is asked to confirm; with under 24 hours’ notice the front desk must agree too, ' +
    'and the appointment stands until it does. Returns the appointment with the status cancelled.',
  inputSchema: existingAppointment,
  effect: 'idempotent-write',
  key: ({ appointmentId }) => appointmentId,
  sources: { appointmentId: APPOINTMENT_SOURCES },
  availableTo: isPatient,
  approval: [
    {
      by: 'user',
      describe: async ({ appointmentId }, context) => `Cancel ${await appointmentInWords(appointmentId, context)}.`,
    },
    shortNotice,
  ],
  run: (cancellation, context) => askAsPatient<Appointment>(context, '/cancellations', cancellation),
});

export const getLabResult = defineTool({
  name: 'get_lab_result',
  description:
    'Get the result of the patient’s latest lab test, and wait for it if the lab has not finished. ' +
    'Use when they ask about a test, or want to hear when its result is in. ' +
    'Returns the name of the test and the finding, as a clinician has released it.',
  inputSchema: z.object({}),
  effect: 'read',
  availableTo: isPatient,
  async run(_, context) {
    const watch = { reference: context.completionId };
    const { result } = await askAsPatient<{ result?: LabResult }>(context, '/lab-watches', watch);
    // The lab takes days. lab-webhook.ts completes the call, and the conversation goes on meanwhile.
    return result ?? waitFor({ expiresIn: '14 days', background: true });
  },
});

export const remind = followUp({
  description:
    'Wakes you at a later time with a note of your own. Use when the patient wants a reminder of an appointment. ' +
    'What you answer then is sent to their phone, so name no reason for the visit. Returns the time that was set.',
  within: '90 days',
  availableTo: isPatient,
});
