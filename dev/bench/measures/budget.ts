import { type Options, openArena } from '../arena.ts';
import { ANSWER, messageFor } from '../model.ts';
import { figure, type Row, times } from '../row.ts';
import { inParallel, interleaved, median, timed } from '../sampling.ts';

const JOB = { rounds: 2, calls: 5 };

/** Fifty conversations at once, whose calls all take from one budget, beside the same with no budget. */
export async function budget(options: Options): Promise<Row[]> {
  const [count, runs] = options.quick ? [10, 1] : [100, 5];
  const calls = count * JOB.rounds * JOB.calls;
  await using arena = await openArena(options);
  await arena.worker('steadyhand');
  const user = { id: 'bench' };
  async function converse(agent: string): Promise<void> {
    const { text } = await arena.client.conversations.ask({ agent, user, message: messageFor(JOB) });
    if (text !== ANSWER) throw new Error(`A conversation ended with ${JSON.stringify(text)} instead of its answer.`);
  }
  const sample = async (agent: string) =>
    (calls / (await timed(() => inParallel(count, 50, () => converse(agent))))) * 1000;
  await sample('metered');
  const samples = await interleaved(['metered', 'reader'], runs, sample);

  // A call that was refused would be quick, and its conversation would still answer.
  const [{ spent }, made] = [await arena.client.budgets.get('pages', { user }), calls * (runs + 1)];
  if (spent !== made) throw new Error(`The budget counted ${spent} of ${made} calls.`);
  const [metered, free] = [median(samples.metered ?? []), median(samples.reader ?? [])];
  const steadyhand = `${figure(metered, '')} (${times(metered / free)} with no budget)`;
  return [{ measure: 'Calls a second through one budget, tuned server', steadyhand, samples }];
}
