// Bundled into the sandbox for replay tests only. It passes each new log entry out as a query would read it.
import { proxySinks } from '@temporalio/workflow';
import { getActivator } from '@temporalio/workflow/lib/global-attributes';

export const interceptors = () => {
  let from = 0;
  const tap = () => {
    const read = getActivator().queryHandlers.get('log')?.handler;
    for (let page = read?.({ from }); page?.entries.length > 0; page = read({ from })) {
      proxySinks().tap.entries(JSON.stringify(page.entries));
      from = page.next;
    }
  };
  return {
    internals: [
      {
        concludeActivation(input, next) {
          tap();
          return next(input);
        },
      },
    ],
  };
};
