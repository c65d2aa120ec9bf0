import { useEffect, useState } from 'preact/hooks';

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

function useNow(): number {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return now;
}

export function span(ms: number): string {
  if (ms >= 2 * DAY) return `${Math.floor(ms / DAY)} d ${Math.floor((ms % DAY) / HOUR)} h`;
  if (ms >= 2 * HOUR) return `${Math.floor(ms / HOUR)} h`;
  return ms >= MINUTE ? `${Math.floor(ms / MINUTE)} min` : `${Math.floor(ms / 1000)} s`;
}

export const dateOf = (at: string): string =>
  new Date(at).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'short' });

export function TimeLeft({ until }: { until: string }) {
  const left = Date.parse(until) - useNow();
  return (
    <time class={left < HOUR ? 'urgent' : undefined} dateTime={until} title={dateOf(until)}>
      {left > 0 ? `${span(left)} left` : 'Expired'}
    </time>
  );
}

export function TimeAgo({ at }: { at: string }) {
  const past = useNow() - Date.parse(at);
  return (
    <time dateTime={at} title={dateOf(at)}>
      {past < MINUTE ? 'just now' : `${span(past)} ago`}
    </time>
  );
}
