import { createJiti } from 'jiti';

interface Postgres {
  url: string;
  close(): Promise<void>;
}

/** The tests' own Postgres, with the syncing to disk that production has. */
export async function startPostgres(): Promise<Postgres> {
  const support = await createJiti(import.meta.url).import<{
    startPostgres(options: { durable: boolean }): Promise<Postgres>;
  }>('../../../test/support/postgres.ts');
  return support.startPostgres({ durable: true });
}
