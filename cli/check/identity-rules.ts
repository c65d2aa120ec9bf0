import { toolOf } from '../../definitions/sources.ts';
import type { Tool } from '../../definitions/tool.ts';
import { type Argument, argumentsOf, hasType, isFreeForm, pathsOf, sourcesOf } from './arguments.ts';
import { quoteAll, type RuleFinding } from './finding.ts';
import { wordSet, wordsOf } from './words.ts';

// The patterns read a name as lower-case words with spaces between, and take words that are run together too.
const OWNER =
  '(?:customer|user|account|patient|tenant|employee|subscriber|(?:account|card|policy) ?holder|\\b(?:cust|usr|acct|' +
  'acc|client|member|membership|owner|org|organi[sz]ation|workspace|person|student|guest|requester|caller|' +
  'principal|actor|buyer|shopper|borrower|applicant|taxpayer|payer|sender|consumer))';
const QUALIFIER = '(?:(?:external|internal|unique|primary|profile|record|login) ?)?';
const ID = '(?:id|uu?id|guid|identifier|number|num|no|nr|nbr|ref|reference|key|code|iban|login|handle|slug)';
const CONTACT = '(?:e? ?mail(?: ?address)?|(?:phone|mobile)(?: ?number)?)';
const NAME = '(?:(?:first|last|full) ?)?name';

const OWNERS_ID = new RegExp(
  `${OWNER}s? ?${QUALIFIER}(?:${ID}|${CONTACT})(?:e?s)?(?: ?list)?$|^ids? ?(?:of )?${OWNER}$|user ?names?$`,
);
const OWNER_ALONE = new RegExp(`${OWNER}$`);
const OWNERS_ALONE = new RegExp(`${OWNER}s$`);
const ACTING_AS = /on ?behalf ?of|impersonat|^(?:act(?:ing)?|run) ?as\b|\b(?:u ?ids?|login)$|^(?:sub|requested ?by)$/;
/** In a read these pick a person. In a write they are usually the data, as in `update_email`. */
const LOOKS_UP = new RegExp(
  `${OWNER} ?${NAME}$|^${CONTACT}$|\\b(?:ssn|mrn|iban|(?:social security|medical record|passport) number|national id)$`,
);
const BARE_ID = new RegExp(`^(?:${ID}|${CONTACT}|name)s?$`);
const DESCRIBED_ID = new RegExp(
  `^(?:the |an? )?(?:${OWNER}(?:'s)? ${ID}|${ID} of (?:the |an? )?${OWNER})\\b(?!')`,
  'i',
);

const COUNTERPARTY = wordSet(
  'to payee payees recipient recipients beneficiary counterparty destination creditor assignee',
);
const PAGING = wordSet('cursor page token offset');

const wordsDownTo = ({ parent, words }: Argument): string[] => [...(parent?.words ?? []), ...words];

function namesOwner(tool: Tool, argument: Argument): boolean {
  const { words, parent, description } = argument;
  // Where something goes is not whose data it is. `unsourced-id` and the approval cover it.
  const isCounterparty = wordsDownTo(argument).some((word) => COUNTERPARTY.has(word));
  const own = words.join(' ');
  if (isCounterparty || !isFreeForm(argument)) return false;
  if (words[0] === 'new' && !own.endsWith('id')) return false;

  // A bare `id` is the id of what holds it: `customer.id`, or `get_customer({ id })`.
  const bare = BARE_ID.test(own);
  const holder = parent?.words ?? wordsOf(tool.name).filter((word) => !/^(by|id|details?|info|profile)$/.test(word));
  const inherits = bare && (parent !== undefined || tool.effect === 'read' || /ids?$/.test(own));
  const whole = inherits ? [...holder, ...words].join(' ') : own;
  if (OWNERS_ID.test(whole) || ACTING_AS.test(whole) || (bare && DESCRIBED_ID.test(description))) return true;
  if (tool.effect === 'read' && (LOOKS_UP.test(own) || LOOKS_UP.test(whole))) return true;
  const isCount = !hasType(argument, 'string') && (words.length > 1 || own.endsWith('s'));
  return !isCount && (OWNER_ALONE.test(own) || OWNERS_ALONE.test(own));
}

const mayBeTyped = (tool: Tool, argument: Argument): boolean =>
  sourcesOf(tool, argument).some((source) => toolOf(source) === undefined);

/** Whether the model can type anything into the tool, and so make it return anybody's id. */
const isSteerable = (tool: Tool): boolean =>
  argumentsOf(tool).some(
    (argument) =>
      isFreeForm(argument) &&
      hasType(argument, 'string') &&
      !argument.schemas.some(({ format }) => /date|time/.test(String(format))) &&
      !argument.words.some((word) => PAGING.has(word)) &&
      (sourcesOf(tool, argument).length === 0 || mayBeTyped(tool, argument)),
  );

const isId = (argument: Argument): boolean =>
  /\b(?:ids?|uuids?|guid|identifier|iban|sku)$/.test(argument.words.join(' ')) ||
  /(?:order|account|payment|invoice|payee|card|ticket|product|item|booking)ids?$/.test(argument.words.join('')) ||
  (/(?<!phone|mobile|house|street) (?:number|no|ref)$/.test(argument.words.join(' ')) && hasType(argument, 'string'));

export function identityRules(tool: Tool, found: readonly Argument[], tools: readonly Tool[]): RuleFinding[] {
  const findings: RuleFinding[] = [];
  const owners = found.filter((argument) => namesOwner(tool, argument));
  const unsourced = (argument: Argument) => sourcesOf(tool, argument).length === 0;

  if (owners.some(unsourced)) {
    findings.push({
      code: 'identity-argument',
      reason: `The model chooses whose data this is, through ${quoteAll(pathsOf(owners.filter(unsourced)))}. Anyone who can talk to it can name someone else.`,
      fix: "Remove the argument and read context.user in run, or for an MCP tool use bind. To choose among the user's own accounts, name the tool that lists them in sources.",
    });
  }
  for (const argument of owners) {
    if (mayBeTyped(tool, argument)) {
      findings.push({
        code: 'identity-argument',
        reason: `${quoteAll([argument.path])} says whose data this is. It may come from the user's own words, and a user can name someone else.`,
        fix: 'Remove { from: "user" } from its sources, or read context.user in run.',
      });
    }
    const named = sourcesOf(tool, argument).map(toolOf);
    const open = tools.filter((source) => named.includes(source.name) && isSteerable(source));
    if (open.length === 0) continue;
    findings.push({
      code: 'identity-argument',
      reason: `${quoteAll([argument.path])} says whose data this is. It comes from ${quoteAll(open.map(({ name }) => name))}, where the model types what to look for.`,
      fix: "Take it from a tool that lists only the user's own records, or read context.user in run.",
    });
  }

  const ids = found.filter((one) => isId(one) && isFreeForm(one) && unsourced(one) && !owners.includes(one));
  if (tool.effect !== 'read' && ids.length > 0) {
    findings.push({
      code: 'unsourced-id',
      reason: `Nothing stops the model from making up ${quoteAll(pathsOf(ids))} for this write.`,
      fix: `Name the tools whose results hold the value: sources: { ${JSON.stringify(ids[0]?.path)}: ["…"] }.`,
    });
  }
  return findings;
}
