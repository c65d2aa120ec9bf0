import { randomUUID } from 'node:crypto';
import { HTTPException } from 'hono/http-exception';
import type { Appointment, Slot } from '../records.ts';

interface Booking {
  patientId: string;
  reason: string;
  appointment: Appointment;
}

const HOUR_MS = 3_600_000;
const newId = (kind: string): string => `${kind}-${randomUUID().slice(0, 8)}`;

function refuse(message: string): never {
  throw new HTTPException(409, { message });
}

/** The clinic's free slots and bookings. It starts with two slots a day for a week, the first within three hours. */
export class Diary {
  readonly bookings: Booking[] = [];
  readonly #free = new Map<string, Slot>();

  constructor() {
    const first = (Math.ceil(Date.now() / HOUR_MS) + 2) * HOUR_MS;
    for (let day = 0; day < 7; day++) {
      for (const [hour, clinician] of ['Dr. Okafor', 'Dr. Lindqvist'].entries()) {
        this.#offer({ startsAt: new Date(first + (day * 24 + hour) * HOUR_MS).toISOString(), clinician });
      }
    }
  }

  slots(from: string): Slot[] {
    return [...this.#free.values()]
      .filter(({ startsAt }) => startsAt >= from && Date.parse(startsAt) > Date.now())
      .sort((a, b) => a.startsAt.localeCompare(b.startsAt));
  }

  slot(slotId: string): Slot {
    return this.#free.get(slotId) ?? refuse('That slot is no longer free. Search again.');
  }

  appointments(patientId: string): Appointment[] {
    return this.bookings.filter((one) => one.patientId === patientId).map((one) => one.appointment);
  }

  book(patientId: string, slotId: string, reason: string): Appointment {
    const appointment: Appointment = { appointmentId: newId('appt'), ...this.#take(slotId), status: 'booked' };
    this.bookings.push({ patientId, reason, appointment });
    return appointment;
  }

  move(patientId: string, appointmentId: string, startsAt: string, slotId: string): Appointment {
    const appointment = this.#booked(patientId, appointmentId, startsAt);
    const taken = this.#take(slotId);
    this.#offer(appointment);
    return Object.assign(appointment, taken);
  }

  cancel(patientId: string, appointmentId: string, startsAt: string): Appointment {
    const appointment = this.#booked(patientId, appointmentId, startsAt);
    appointment.status = 'cancelled';
    this.#offer(appointment);
    return appointment;
  }

  #booked(patientId: string, appointmentId: string, startsAt: string): Appointment {
    const found = this.appointments(patientId).find((one) => one.appointmentId === appointmentId);
    if (found?.status !== 'booked') refuse('There is no such appointment, or it has been cancelled.');
    if (Date.parse(found.startsAt) !== Date.parse(startsAt)) refuse(`That appointment starts at ${found.startsAt}.`);
    return found;
  }

  #take(slotId: string): Omit<Slot, 'slotId'> {
    const { startsAt, clinician } = this.slot(slotId);
    this.#free.delete(slotId);
    return { startsAt, clinician };
  }

  #offer({ startsAt, clinician }: Omit<Slot, 'slotId'>): void {
    const slotId = newId('slot');
    this.#free.set(slotId, { slotId, startsAt, clinician });
  }
}
