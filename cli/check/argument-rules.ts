import { SIZES } from '../../contract/sizes.ts';
import type { Tool } from '../../definitions/tool.ts';
import { type Argument, hasKeyword, hasType, isFreeForm, pathsOf } from './arguments.ts';
import { type Code, quoteAll, type RuleFinding } from './finding.ts';
import { wordsOf } from './words.ts';

const MAX_OPTIONAL = 8;

const DATE = /\b(?:dates?|dob|birthday|birthdate|deadline|since|until)$|^date\b/;
const TIME = /\b(?:times?|timestamp|datetime)$|. at$/;
const AMOUNT = /\b(?:amount|price|cost|fee|total|balance|budget|salary|duration|timeout|delay|weight|distance|dose)s?$/;
const EPOCH = /\b(?:unix|epoch)\b/i;
const FORMAT = /yyyy|\bhh:mm|\biso\b|iso-?8601|rfc ?\d|\d{4}-\d\d|\d:\d\d|\b(?:unix|epoch)\b/i;
const ZONE = /\b(?:utc|gmt|zone|timezone|offset|local)\b|\dZ\b|\d[+-]\d\d:\d\d|\b[a-z]+'s time\b/i;
const UNIT =
  /\b(?:cents?|pence|pennies|dollars?|euros?|pounds?|yen|usd|eur|gbp|chf|jpy|cad|aud|inr|currency|units?|points|percent(?:age)?|ms|(?:milli)?seconds?|minutes?|hours?|days?|weeks?|months?|years?|(?:kilo|milli)?(?:grams?|met(?:er|re)s?)|kg|mg|ml|km|lbs?|miles?|number of)\b|[$€£¥%]/i;
const STATED_BOUND =
  /\b(?:at most|up to|no more than|(?:max(?:imum)?|limit)(?: of)?|first|top|latest|last|newest|next) (?:the )?(?:\d+|one|two|three|five|ten|twenty|fifty)\b|\b\d+ (?:most|newest|latest|best|at a time|per page)\b/i;

const nameOf = ({ words }: Argument): string => words.join(' ');
const hasFormat = ({ schemas }: Argument, format: string) => schemas.some((schema) => schema.format === format);
const hasSibling = ({ siblings }: Argument, name: RegExp) => siblings.some((one) => name.test(wordsOf(one).join(' ')));

/** A list of choices explains itself, and an object is explained by its fields. */
const lacksDescription = (argument: Argument): boolean =>
  argument.description === '' &&
  (isFreeForm(argument) || (hasType(argument, 'boolean') && !hasKeyword(argument, 'const')));

function lacksFormat(argument: Argument): boolean {
  if (!isFreeForm(argument) || !(DATE.test(nameOf(argument)) || TIME.test(nameOf(argument)))) return false;
  const isLength = !hasType(argument, 'string') && UNIT.test(argument.description);
  return !isLength && !hasKeyword(argument, 'format', 'pattern') && !FORMAT.test(argument.description);
}

function lacksZone(argument: Argument): boolean {
  const { description } = argument;
  const isTime = TIME.test(nameOf(argument)) || /hh:mm/i.test(description);
  if (!isTime || !isFreeForm(argument) || !hasType(argument, 'string')) return false;
  // JSON Schema's `date-time` and `time` both require an offset.
  if (['date', 'date-time', 'time', 'duration'].some((format) => hasFormat(argument, format))) return false;
  return !ZONE.test(description) && !EPOCH.test(description) && !hasSibling(argument, /zone$|^tz$/);
}

const lacksUnit = (argument: Argument): boolean =>
  isFreeForm(argument) &&
  AMOUNT.test(nameOf(argument)) &&
  !UNIT.test(`${nameOf(argument)} ${argument.description}`) &&
  !hasSibling(argument, /\b(?:currency|units?)\b/);

const CHECKS: { code: Code; applies(argument: Argument): boolean; lacks: string; fix: string }[] = [
  {
    code: 'undescribed-argument',
    applies: lacksDescription,
    lacks: 'description',
    fix: 'Say what the value is and where to get it, with .describe() or "description".',
  },
  {
    code: 'missing-format',
    applies: lacksFormat,
    lacks: 'date or time format',
    fix: 'Use z.iso.date() or z.iso.datetime({ offset: true }), or give the format in the description.',
  },
  {
    code: 'missing-time-zone',
    applies: lacksZone,
    lacks: 'time zone',
    fix: 'Use z.iso.datetime({ offset: true }), or name the zone in the description.',
  },
  {
    code: 'missing-unit',
    applies: lacksUnit,
    lacks: 'unit or currency',
    fix: 'Put the unit in the name, such as amountCents, or in the description.',
  },
];

function isUnboundedSearch(tool: Tool, found: readonly Argument[]): boolean {
  const words = wordsOf(tool.name).join(' ');
  // A list that takes no filter is a fixed one, such as the user's cards.
  const searches = /\b(?:search|query|find)\b/.test(words) || (/\blist\b/.test(words) && found.some(isFreeForm));
  if (tool.effect !== 'read' || tool.subAgent || !searches || tool.resultLimit < SIZES.resultCharacters) return false;
  const limit = found.find((one) =>
    /\b(?:limit|count|size|top(?: [kn])?|first|take|per page|max(?: \w+s)?)$/.test(nameOf(one)),
  );
  // zod gives every integer a maximum, the largest safe one.
  const capped = limit?.schemas.some(
    ({ maximum, exclusiveMaximum }) => Number(maximum ?? exclusiveMaximum) < Number.MAX_SAFE_INTEGER,
  );
  if (capped || (limit && !isFreeForm(limit))) return false;
  const paged = !limit && found.some((one) => /\b(?:cursor|page|page token)$/.test(nameOf(one)));
  return !paged && !STATED_BOUND.test(`${tool.description} ${limit?.description}`);
}

export function argumentRules(tool: Tool, found: readonly Argument[]): RuleFinding[] {
  const findings = CHECKS.flatMap(({ code, applies, lacks, fix }): RuleFinding[] => {
    const paths = pathsOf(found.filter(applies));
    return paths.length > 0
      ? [{ code, reason: `There is no ${lacks} for ${quoteAll(paths)}, so the model will guess.`, fix }]
      : [];
  });
  if (isUnboundedSearch(tool, found)) {
    findings.push({
      code: 'unbounded-search',
      reason: 'Nothing bounds how much it returns, and every later request pays for the whole result.',
      fix: 'Add a limit argument with a maximum, or cap the results in run and say so: "Returns at most 20 …".',
    });
  }
  const optional = new Set(pathsOf(found.filter(({ required, hasFields }) => !required && !hasFields)));
  if (optional.size > MAX_OPTIONAL) {
    findings.push({
      code: 'many-optional-arguments',
      reason: `It has ${optional.size} optional arguments, and the model must guess which go together.`,
      fix: `Keep at most ${MAX_OPTIONAL}: set the rest in run, or split the tool by task.`,
    });
  }
  return findings;
}
