import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Scrubber } from '../../activities/scrubbing.ts';
import { toContent } from '../../activities/tools/result.ts';
import { blocksOf, isSuppliable, textOf } from '../../contract/content.ts';
import { isTooDeep, jsonBytes, SIZES } from '../../contract/sizes.ts';
import { tool } from '../support/agents.ts';
import { modelRounds, rawCall, rawReply } from '../support/model-rounds.ts';

const around = (limit) => fc.integer({ min: limit - 2, max: limit + 2 });
const aDepth = fc.oneof(
  { arbitrary: around(SIZES.jsonDepth), weight: 3 },
  { arbitrary: fc.constantFrom(2_300, 20_000), weight: 1 },
);
const aBracket = fc.constantFrom(['{"a":', '}'], ['[', ']']);
/** The JSON of an object that has this many levels in all. */
const nestedJson = (levels, [open, close]) => `{"a":${open.repeat(levels - 1)}1${close.repeat(levels - 1)}}`;
const pay = tool('pay', { effect: 'write' });

/** The JSON of an object of exactly this many bytes, most of them in characters of one width. */
function sizedJson(bytes, character) {
  const [room, width] = [bytes - '{"a":""}'.length, Buffer.byteLength(character)];
  return `{"a":"${character.repeat(Math.floor(room / width))}${'x'.repeat(room % width)}"}`;
}
const aCharacter = fc.constantFrom('x', 'é', '€', '😀');

test("a model's calls run up to each limit of depth, size and number, and past it are answered as not run", async () => {
  const { argumentBytesPerReply: maxBytes, callsPerReply, jsonDepth } = SIZES;
  const small = { json: '{}', runs: true };
  const aDeepCall = fc.tuple(aDepth, aBracket).map(([levels, bracket]) => ({
    json: nestedJson(levels, bracket),
    runs: levels <= jsonDepth,
  }));
  const largeCalls = ([total, first, character]) => [
    { json: sizedJson(first, character), runs: true },
    { json: sizedJson(total - first, character), runs: total <= maxBytes },
  ];
  const aReply = fc.oneof(
    aDeepCall.map((deep) => [small, deep, small]),
    fc.tuple(around(maxBytes), fc.constantFrom(10, SIZES.inlineContentBytes, maxBytes / 2), aCharacter).map(largeCalls),
    around(callsPerReply).map((length) => Array.from({ length }, (_, n) => ({ ...small, runs: n < callsPerReply }))),
  );
  const property = fc.asyncProperty(aReply, async (calls) => {
    const blocks = calls.map(({ json }, n) => rawCall(`call_${n}`, 'pay', json));
    const chat = await modelRounds([rawReply(blocks, 'tool_use'), 'Done.'], { tools: [pay] });
    const result = await chat.say('Go');
    expect(result.calls.map(({ plan }) => plan.kind === 'run' || plan.text.slice(0, 7))).toEqual(
      calls.map(({ runs }) => runs || 'Not run'),
    );
    // The result must cross into the workflow.
    expect([isTooDeep(result, jsonDepth + 5), jsonBytes(result) < 2 ** 20]).toEqual([false, true]);
    for (const planned of result.calls) chat.finish(planned, 'A result.');
    expect(await chat.ask()).toMatchObject({ stop: 'answer' });
  });
  await fc.assert(property, { seed: 1, numRuns: 20 });
});

test("a tool's result is whole up to each limit of depth and size, and past it says what was left out", () => {
  const { resultCharacters: maxLength, contentBytes, jsonDepth } = SIZES;
  const image = (data, more) => ({ type: 'image', source: { type: 'base64', media_type: 'image/png', data }, ...more });
  const text = (value) => ({ type: 'text', text: value });
  const textOfLength = (length, character) =>
    'x'.repeat(length % 2) + character.repeat(2 / character.length).repeat(length / 2);
  const forms = fc.constantFrom(
    (length, character) => textOfLength(length, character),
    (length, character) => ({ a: textOfLength(length - '{"a":""}'.length, character) }),
    (length, character) => [text('abc'), text(textOfLength(length - 3, character))],
    (length, character) => [
      { type: 'search_result', source: 's', title: 't', content: [text(textOfLength(length, character))] },
    ],
  );
  const aLongResult = fc
    .tuple(around(maxLength), forms, aCharacter)
    .map(([length, form, character]) => [() => form(length, character), length > maxLength]);
  const aDeepResult = fc.tuple(aDepth, aBracket, fc.boolean()).map(([levels, bracket, inBlock]) => {
    const value = () => JSON.parse(nestedJson(levels - Number(inBlock), bracket));
    return [() => (inBlock ? [image('AAAA', value())] : value()), levels > jsonDepth];
  });
  const check = ([make, isPastLimit]) => {
    const blocks = blocksOf(toContent(make(), pay, new Scrubber()));
    const texts = textOf(blocks.flatMap((block) => (block.type === 'search_result' ? block.content : block)));
    expect(/\[Cut: |left out/.test(texts)).toBe(isPastLimit);
    expect([blocks.every(isSuppliable), isTooDeep(blocks), texts.isWellFormed()]).toEqual([true, false, true]);
    expect(texts.length).toBeLessThan(maxLength + 500);
  };
  fc.assert(fc.property(fc.oneof(aLongResult, aDeepResult), check), { seed: 1, numRuns: 150 });
  for (const over of [0, 1]) check([() => [image('A'.repeat(contentBytes - jsonBytes(image('')) + over))], over > 0]);
});
