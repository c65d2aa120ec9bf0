import type { User } from '../contract/user.ts';

/** What the config's `credentials` resolver returns. Type it by augmenting this interface. */
export interface Credentials {
  [name: string]: unknown;
}

/** What `run` and a tool's other functions are given beside the arguments. */
export interface ToolContext {
  /** Whose conversation it is. Take identity from here, never from an argument. */
  user: User;
  conversationId: string;
  callId: string;
  /** Counts from 1. */
  attempt: number;
  /** A UUID that is the same on every attempt of this call, and after a workflow reset. Send it to the backend. */
  idempotencyKey: string;
  /** Completes this call if `run` returns `waitFor()`. It is the same on every attempt. Give it to the job. */
  completionId: string;
  /** Tells viewers how far the call has got, at most once a second. The model does not read it. */
  progress(text: string): void;
  /** Aborts at the timeout. For a read it also aborts on an interrupt. */
  signal: AbortSignal;
  /** Asks the config's resolver. Call it before changing anything: if it fails, the attempt counts as not applied. */
  credentials(): Promise<Credentials>;
  /** The sign-in token sent with a message. If it is missing or expired, the call ends with "sign in again". */
  token(): Promise<string>;
}

/** What the tool's `terms` returned, as JSON. */
export type WithTerms<Terms> = unknown extends Terms ? { terms?: unknown } : { terms: Terms };
