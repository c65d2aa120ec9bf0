import type { Command } from 'commander';
import type { Finding } from '../check/finding.ts';
import { EXIT } from '../failure.ts';
import { loadConfig } from '../load-config.ts';
import type { GlobalOptions } from '../options.ts';
import { print, printJson } from '../output.ts';
import { terminalLine } from '../terminal-text.ts';

export function addCheck(program: Command): void {
  program
    .command('check')
    .description('review the tools and agents of the config; exits with 1 if it finds an error')
    .action((_options, command: Command) => check(command.optsWithGlobals()));
}

function shown({ code, severity, tool, reason, fix, waived }: Finding): string {
  const heading = `${waived ? 'waived' : severity} ${code}${tool === null ? '' : ` in ${tool}`}`;
  const body = waived ? [waived] : [reason, fix && `Fix: ${fix}`];
  return `${[heading, ...body].filter(Boolean).map(terminalLine).join('\n  ')}\n`;
}

const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

async function check(options: GlobalOptions): Promise<void> {
  const [{ config, directory }, { inspect }, { review }] = await Promise.all([
    loadConfig(options),
    import('../check/inspect.ts'),
    import('../check/review.ts'),
  ]);
  const { agents, findings: failures } = await inspect(config.agents, directory);
  const all = [...failures, ...review(agents, new Date(), config)];
  const waived = all.filter((finding) => finding.waived);
  const errors = all.filter((finding) => !finding.waived && finding.severity === 'error');
  const warnings = all.filter((finding) => !finding.waived && finding.severity === 'warning');
  if (errors.length > 0) process.exitCode = EXIT.failed;

  if (options.json) {
    const findings = [...errors, ...warnings].map(({ code, severity, tool, reason, fix }) => ({
      code,
      severity,
      tool,
      message: `${reason} ${fix}`.trim(),
    }));
    return printJson({ findings });
  }
  for (const finding of [...errors, ...warnings, ...waived]) print(shown(finding));
  const tools = new Set(agents.flatMap((agent) => agent.tools));
  const outcome = [counted(errors.length, 'error'), counted(warnings.length, 'warning')];
  if (waived.length > 0) outcome.push(`${waived.length} waived`);
  print(`Checked ${counted(tools.size, 'tool')} of ${counted(agents.length, 'agent')}: ${outcome.join(', ')}.`);
}
