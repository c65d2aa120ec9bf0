import { defineAgent, defineConfig } from 'steadyhand';
import { bookAppointment, cancelAppointment, findSlots, listAppointments, rescheduleAppointment } from './tools.ts';

const clinic = defineAgent({
  name: 'clinic',
  model: 'claude-sonnet-5-6',
  system: () =>
    [
      'You arrange appointments for a family clinic. The clinic’s times are in UTC.',
      `This conversation began at ${new Date().toISOString()}.`,
      'Give no medical advice. If it may be an emergency, tell the person to call the emergency number now.',
      'Say that something is booked, moved or cancelled only when a result says so.',
      'If you have no tool for booking, the person is a visitor: they must register at the front desk first.',
    ].join('\n'),
  tools: [findSlots, listAppointments, bookAppointment, rescheduleAppointment, cancelAppointment],
  limits: { rounds: 8 },
});

export default defineConfig({ agents: [clinic] });
