// Node runs these on a thread of its own, for each module that it loads as ESM.
import type { InitializeHook, LoadHook } from 'node:module';
import type { MessagePort } from 'node:worker_threads';

let port: MessagePort;

export const initialize: InitializeHook<MessagePort> = (given) => {
  port = given;
};

export const load: LoadHook = (url, context, next) => {
  if (url.startsWith('file:')) port.postMessage(url);
  return next(url, context);
};
