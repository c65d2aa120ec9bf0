import { describe } from 'vitest';
import { newPostgresDatabase } from '../support/postgres.ts';
import { recordCases } from '../support/record-cases.ts';

describe('a record in Postgres', () => recordCases(newPostgresDatabase));
