import { useState } from 'preact/hooks';
import type { UsageTotal } from '../../../../contract/record.ts';
import { get, type Me } from '../../api.ts';
import { useLoaded } from '../../polling.ts';
import { Stale } from '../../states.tsx';
import { Exact } from '../../text.tsx';
import { Choice } from '../lists/finder.tsx';
import { NotLoaded } from '../waiting-states.tsx';
import { Sheet } from './sheet.tsx';

const DAY_MS = 86_400_000;
const REFRESH_MS = 60_000;
const PERIODS = ['7', '30', '90', '365'].map((days) => [days, `Last ${days} days`] as const);
const GROUPS = { agent: 'Agent', model: 'Model', user: 'Customer', day: 'Day' };

interface Usage {
  from: string;
  usage: UsageTotal[];
}

/** Cents would round most of a small deployment's days to nothing. */
const money = (dollars: number): string =>
  dollars.toLocaleString('en-US', { style: 'currency', currency: 'USD', maximumFractionDigits: dollars < 1 ? 4 : 2 });

const dayName = (day: string) =>
  new Date(day).toLocaleDateString(undefined, { month: 'short', day: 'numeric', timeZone: 'UTC' });

const tokensOf = (one: UsageTotal) => one.inputTokens + one.outputTokens + one.cacheReadTokens + one.cacheWriteTokens;

function Chart({ days, from, usage }: Usage & { days: number }) {
  const dollars = new Map(usage.map((one) => [one.key, one.dollars]));
  const bars = Array.from({ length: days }, (_, index) => {
    const day = new Date(Date.parse(from) + index * DAY_MS).toISOString().slice(0, 10);
    return { day: dayName(day), dollars: dollars.get(day) ?? 0 };
  });
  const top = bars.reduce((most, bar) => (bar.dollars > most.dollars ? bar : most));
  const summary = `Highest: ${money(top.dollars)} on ${top.day}`;
  return (
    <figure class="chart">
      <figcaption class="muted">Each day, in UTC. {summary}</figcaption>
      <svg viewBox={`0 0 ${days} 100`} preserveAspectRatio="none" role="img" aria-label={`Cost by day. ${summary}`}>
        {bars.map((bar, index) => {
          const height = bar.dollars && Math.max(1, (100 * bar.dollars) / top.dollars);
          return (
            <rect key={index} x={index + 0.12} width={0.76} y={100 - height} height={height}>
              <title>{`${bar.day}: ${money(bar.dollars)}`}</title>
            </rect>
          );
        })}
      </svg>
      <p class="axis muted">
        <span>{bars[0]?.day}</span>
        <span>{bars.at(-1)?.day}</span>
      </p>
    </figure>
  );
}

const Breakdown = ({ title, usage }: { title: string; usage: UsageTotal[] }) => (
  <table class="figures">
    <thead>
      <tr>
        <th scope="col">{title}</th>
        <th scope="col">Tokens</th>
        <th scope="col">Cost</th>
      </tr>
    </thead>
    <tbody>
      {usage.map((one) => (
        <tr key={one.key}>
          <th scope="row">
            <Exact text={one.key ?? 'Not known'} />
          </th>
          <td>{tokensOf(one).toLocaleString()}</td>
          <td>{money(one.dollars)}</td>
        </tr>
      ))}
    </tbody>
  </table>
);

function useUsage(by: string, days: string) {
  const path = `v1/usage?by=${by}&days=${days}`;
  return useLoaded(path, REFRESH_MS, () => get<Usage>(path));
}

export function Cost({ me }: { me: Me }) {
  const [days, setDays] = useState('30');
  const [by, setBy] = useState<keyof typeof GROUPS>('agent');
  const [daily, grouped] = [useUsage('day', days), useUsage(by, days)];
  const sum = (field: 'dollars' | 'unpricedTokens') =>
    daily.value?.usage.reduce((all, one) => all + one[field], 0) ?? 0;
  return (
    <Sheet title="Cost" lead={`What the model was paid for ${me.user.tenant ?? 'everyone without a tenant'}.`}>
      <section class="panel" aria-label="Over time">
        <div class="entry-head">
          <p class="total">{daily.value && money(sum('dollars'))}</p>
          <Choice label="Period" value={days} options={PERIODS} onChoose={setDays} />
        </div>
        {!daily.value && <NotLoaded {...daily} />}
        {daily.value &&
          (sum('dollars') > 0 ? (
            <Chart {...daily.value} days={Number(days)} />
          ) : (
            <p class="muted">Nothing was spent in this period.</p>
          ))}
        {sum('unpricedTokens') > 0 && (
          <p class="report warn">
            {sum('unpricedTokens').toLocaleString()} tokens are of models with no known price, and add nothing here.
          </p>
        )}
      </section>
      <section class="panel" aria-label="Breakdown">
        <div class="entry-head">
          <h2>Breakdown</h2>
          <Choice
            label="Group by"
            value={by}
            options={Object.entries(GROUPS).map(([key, name]) => [key, `By ${name.toLowerCase()}`])}
            onChoose={(key) => setBy(key as keyof typeof GROUPS)}
          />
        </div>
        {grouped.value ? <Breakdown title={GROUPS[by]} usage={grouped.value.usage} /> : <NotLoaded {...grouped} />}
      </section>
      {daily.value && <Stale error={daily.error} />}
    </Sheet>
  );
}
