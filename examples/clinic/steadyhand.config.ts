import { defineAgent, defineConfig } from 'steadyhand';
import { textPatient } from './texts.ts';
import {
  bookAppointment,
  cancelAppointment,
  findSlots,
  getLabResult,
  listAppointments,
  remind,
  rescheduleAppointment,
} from './tools.ts';

const clinic = defineAgent({
  name: 'clinic',
  model: 'claude-sonnet-5-6',
  system: [
    'You arrange appointments for a family clinic. The clinic’s times are in UTC.',
    'Give no medical advice. If it may be an emergency, tell the person to call the emergency number now.',
    'Say that something is booked, moved or cancelled only when a result says so.',
    'If you have no tool for booking, the person is a visitor: they must register at the front desk first.',
  ].join('\n'),
  context: ({ now }) => `It is ${now.toUTCString()}.`,
  tools: [findSlots, listAppointments, bookAppointment, rescheduleAppointment, cancelAppointment, getLabResult, remind],
  limits: { rounds: 8 },
});

export default defineConfig({ agents: [clinic], notify: textPatient });
