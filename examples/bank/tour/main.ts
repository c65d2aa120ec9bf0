// What `npm start` runs.
import { Command } from 'commander';
import { liveChat } from './live-chat.ts';
import { scriptedTour } from './scripted-tour.ts';

const { live } = new Command('npm start --')
  .description('Tour the bank example on an embedded Temporal server, with a scripted model.')
  .option('--live', 'chat with the same agent on real Claude (needs ANTHROPIC_API_KEY)')
  .showHelpAfterError()
  .parse()
  .opts<{ live?: true }>();

// The server and the workers end when this process exits, which death by a signal would skip.
for (const [signal, code] of Object.entries({ SIGHUP: 129, SIGINT: 130, SIGTERM: 143 })) {
  process.on(signal, () => process.exit(code));
}

try {
  await (live ? liveChat() : scriptedTour());
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exit(1);
}
