import { EventEmitter, once } from 'node:events';
import { confirm, intro, isCancel, log, note, outro, text } from '@clack/prompts';
import type { Approval, Approver } from 'steadyhand';
import { type Client, connect } from 'steadyhand/client';
import { scriptedClaude } from 'steadyhand/testing';
import { type Bank, startBank } from '../backend/bank.ts';
import { dollars } from '../records.ts';
import { script } from './model-script.ts';
import { narrator } from './narration.ts';
import { answerOf, CUSTOMER, decide, OFFICER, waitForApproval } from './people.ts';
import { preparePolicyTour } from './policy-tour.ts';
import { forgetVariables, type Stage, setStage } from './stage.ts';

const APPROVERS: { title: string; approver: Approver }[] = [
  { title: 'Ada, the customer', approver: CUSTOMER },
  { title: 'Omar, a payments officer', approver: OFFICER },
];
const REQUEST = 'Pay my rent, the same as last month.';

const hasTerminal = process.stdin.isTTY && process.stdout.isTTY;

async function collectApprovals(client: Client, approval: Approval): Promise<boolean> {
  for (const { title, approver } of APPROVERS) {
    const answer = hasTerminal ? await confirm({ message: `You are ${title}. ${approval.preview}` }) : true;
    if (isCancel(answer)) process.exit(130);
    const verdict = answer ? 'approve' : 'deny';
    await decide(client, approval, { verdict, approver });
    log.message(`${title}, sends the signal "decision": ${verdict}.`);
    if (!answer) return false;
  }
  return true;
}

function checkLedger({ ledger }: Bank, expected: number): void {
  const lines = ledger.map(
    ({ transfer }) => `${transfer.confirmation}  ${dollars(transfer.amountCents)}  ${transfer.payee}`,
  );
  note(lines.join('\n') || 'Empty.', 'The bank’s ledger');
  if (ledger.length !== expected) throw new Error(`The ledger has ${ledger.length} transfers, not ${expected}.`);
  log.success(expected ? 'Two workers killed, and exactly one transfer in the ledger.' : 'Denied, so no money moved.');
}

async function play(stage: Stage, client: Client, bank: Bank, commits: EventEmitter): Promise<void> {
  const playPolicyTour = await preparePolicyTour(client, bank);
  let worker = await stage.startWorker();
  const conversation = await client.conversations.start({ agent: 'bank', id: 'rent', user: CUSTOMER });
  const news = narrator(conversation);
  log.info(`Watch it in the Temporal UI: ${stage.uiUrl}/namespaces/default/workflows/${conversation.id}`);

  log.step(`1. Three reads in parallel, on worker 1 (pid ${worker.pid})`);
  log.message(`Ada: ${REQUEST}`);
  const turn = await conversation.send(REQUEST);
  const approval = await waitForApproval(conversation);
  log.message(await news());
  note(`${approval.preview}\n${JSON.stringify(approval.input)}`, 'Needs the customer and a payments officer');

  log.step('2. A crash while the approval waits');
  await worker.kill();
  log.warn(`Killed worker 1 (pid ${worker.pid}) with SIGKILL.`);
  worker = await stage.startWorker();
  if (!(await client.approvals.get(approval.id))) throw new Error('The approval was lost with the worker.');
  log.message(`Worker 2 (pid ${worker.pid}) finds the same approval, still waiting.`);

  log.step('3. Approval by signal');
  const committed = once(commits, 'commit');
  const approved = await collectApprovals(client, approval);

  const result = answerOf(turn);
  if (approved) {
    log.step('4. A crash in the middle of the transfer');
    await Promise.race([committed, result.then((said) => Promise.reject(new Error(`Nothing was sent. ${said}`)))]);
    await worker.kill();
    log.message('The bank has moved the money, and has not replied yet.');
    log.warn(`Killed worker 2 (pid ${worker.pid}) with SIGKILL.`);
    log.message('Temporal cannot know whether the money moved, and this bank would pay a retry again.');

    log.step('5. Ask, do not retry');
    worker = await stage.startWorker();
    log.message(`Worker 3 (pid ${worker.pid}) takes over once the attempt’s 5 seconds are up.`);
  }
  const answer = await result;
  log.message(await news());
  log.message(`Scripted model: ${answer}`);
  checkLedger(bank, approved ? 1 : 0);

  commits.removeAllListeners();
  await playPolicyTour();
}

export async function scriptedTour(): Promise<void> {
  intro('Steadyhand: a bank transfer that survives two crashes');
  log.info(
    'The model in this tour is scripted: nothing is sent to Claude.\nThe Temporal server, the workers and the kills are real.',
  );
  const claude = await scriptedClaude(script);
  forgetVariables('ANTHROPIC_');
  Object.assign(process.env, { ANTHROPIC_BASE_URL: claude.url, ANTHROPIC_API_KEY: 'scripted' });
  const commits = new EventEmitter();
  // The bank never replies to a transfer that the tour waits for, which keeps the worst moment open for the kill.
  const bank = await startBank({ afterCommit: () => commits.emit('commit') && new Promise(() => undefined) });
  const stage = await setStage(bank);
  try {
    const client = await connect();
    await play(stage, client, bank, commits).finally(client.close);
    if (hasTerminal) await text({ message: `The Temporal UI stays open at ${stage.uiUrl}. Press Enter to stop.` });
    outro('The agent is in examples/bank. To chat with it on real Claude: npm start -- --live');
  } finally {
    await stage.close();
    bank.close();
    await claude.close();
  }
}
