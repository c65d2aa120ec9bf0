const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:?\d\d)?)?$/;

/** Epoch milliseconds, or NaN. Text without a zone is in UTC, as the record's days are. */
export function timeOf(value: unknown): number {
  if (typeof value === 'number' || value instanceof Date) return new Date(value).getTime();
  const [, day, time = '00:00', zone = 'Z'] = ISO_TIME.exec(String(value).trim().toUpperCase()) ?? [];
  // `Date` takes 30 February for a day in March.
  return day && new Date(day).toJSON()?.startsWith(day) ? Date.parse(`${day}T${time}${zone}`) : Number.NaN;
}
