import { DefaultFailureConverter } from '@temporalio/common';

/** Moves a failure's message and stack into a payload, where the codec encrypts them. Temporal loads it by path. */
export const failureConverter = new DefaultFailureConverter({ encodeCommonAttributes: true });
