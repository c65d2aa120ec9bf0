import { type Command, InvalidArgumentError } from 'commander';
import { DEFAULT_TRIALS, MAX_CONCURRENCY, MAX_TRIALS } from '../../testing/eval/limits.ts';
import { logLevelOption, several, wholeNumber, word } from '../options.ts';

const DECIMAL = /^(\d+\.?\d*|\.\d+)$/;

function dollars(value: string): number {
  const typed = value.trim().replace(/^\$\s*/, '');
  if (DECIMAL.test(typed) && Number(typed) > 0) return Number(typed);
  throw new InvalidArgumentError('Give US dollars above 0, such as 2 or 0.50.');
}

function share(value: string): number {
  const typed = value.trim().replace(/\s*%$/, '');
  const number = DECIMAL.test(typed) ? Number(value.includes('%') ? `${typed}e-2` : typed) : Number.NaN;
  if (number <= 1) return number;
  throw new InvalidArgumentError('Give a share from 0 to 1, such as 0.9 or 90%.');
}

export function addEval(program: Command): void {
  const command = program
    .command('eval')
    .description('run cases several times against the model, with real tools, and report how reliably they pass')
    .argument('[files...]', 'suites, or folders of *.eval.ts files (default: evals)')
    .option(
      '--trials <n>',
      `how often each case runs (default: the suite's, or ${DEFAULT_TRIALS})`,
      wholeNumber(1, MAX_TRIALS),
    )
    .option('--case <text>', 'only cases whose name has this text; can be repeated', several)
    .option('--concurrency <n>', "trials at once (default: the suite's, or 1)", wholeNumber(1, MAX_CONCURRENCY))
    .option('--max-dollars <dollars>', 'make no further request once this much is spent', dollars)
    .option('--threshold <share>', 'exit 1 if pass^k is below this', share, 1)
    .option('--k <n>', 'the k that the threshold is for', wholeNumber(1, MAX_TRIALS), 1)
    .option('--baseline <file>', 'compare with a saved run, and exit 1 if this one is clearly worse', word)
    .option('--save <file>', 'save this run as a baseline', word)
    .option('--junit <file>', 'also write JUnit XML', word)
    .option('--scripted', "play each case's script in place of the model; needs no key")
    .option('-y, --yes', 'do not ask before tools that write are run')
    .addOption(logLevelOption('error'))
    .action(async (files: string[], _options, self: Command) => {
      await (await import('../eval/evaluate.ts')).evaluate(files, self.optsWithGlobals());
    });
  command
    .command('add')
    .description('write a case from a conversation, or from a file that recordConversation wrote')
    .argument('<source>', "a conversation's id, or a recording", word)
    .option('--name <name>', "the case's name (default: the start of the first message)", word)
    .option('--suite <file>', "take this suite's config, backend and settings (default: the config alone)", word)
    .option('--out <file>', 'where to write it (default: NAME.eval.ts in evals, or beside --suite)', word)
    .action(async (source: string, _options, self: Command) => {
      await (await import('../eval/add-case.ts')).addCase(source, self.optsWithGlobals());
    });
}
