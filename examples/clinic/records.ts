// What the clinic's API returns. Times are ISO 8601, in UTC.

export interface Slot {
  /** Names one opening. A time that becomes free again is offered under a new id. */
  slotId: string;
  startsAt: string;
  clinician: string;
}

export interface Appointment {
  appointmentId: string;
  startsAt: string;
  clinician: string;
  status: 'booked' | 'cancelled';
}

export interface LabResult {
  test: string;
  finding: string;
}

export const inWords = ({ startsAt, clinician }: Slot | Appointment): string =>
  `${new Date(startsAt).toUTCString().replace(':00 GMT', ' UTC')} with ${clinician}`;
