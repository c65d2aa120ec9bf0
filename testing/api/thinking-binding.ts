import { blocksOf, everyBlock, type Fields, fieldsOf, isThinking, listOf } from '../../contract/api/wire.ts';
import { comparableFields, fingerprint } from './fingerprint.ts';

// A signature holds hashes of all that it binds, so a restarted server can check it.
const ISSUER = 'scripted';

/** What a thinking block is bound to, built up block by block. */
class Prefix {
  readonly #system: string;
  readonly #tools: string;
  #content = '';
  // Thinking is chained apart from other content, which lets it be dropped from either end but not the middle.
  #lastThinking = '';

  constructor(request: Fields) {
    const loadedTools = listOf(request.tools).filter((tool) => !tool.defer_loading);
    this.#system = fingerprint(blocksOf(request.system).map(comparableFields));
    this.#tools = fingerprint(loadedTools.map(comparableFields));
  }

  append(role: unknown, block: Fields): void {
    if (isThinking(block)) {
      this.#lastThinking = fingerprint(block.signature ?? block.data);
      return;
    }
    // The API can emit blank text yet refuses its echo, so it cannot be part of the binding.
    if (block.type === 'text' && String(block.text).trim() === '') return;
    // A summary replaces everything before it.
    if (block.type === 'compaction') this.#content = this.#lastThinking = '';
    this.#content = fingerprint([this.#content, role, comparableFields(block)]);
  }

  sign(block: Fields): string {
    return [ISSUER, fingerprint(block.thinking), this.#system, this.#tools, this.#content, this.#lastThinking].join(
      '.',
    );
  }

  mismatch(block: Fields): string | undefined {
    const [, , system, tools, content, lastThinking] = String(block.signature).split('.');
    if (system !== this.#system) return 'The `system` prompt differs from the one this block was created with.';
    if (tools !== this.#tools) return 'The `tools` differ from the ones this block was created with.';
    if (content !== this.#content) return 'Earlier content differs from what this block was created with.';
    if (this.#lastThinking && lastThinking !== this.#lastThinking) {
      return 'Earlier thinking differs from what this block was created with.';
    }
    return undefined;
  }
}

const isUnsigned = (block: Fields) => block.type === 'thinking' && block.signature === undefined;
const isSignedHere = (block: Fields) => block.type === 'thinking' && String(block.signature).startsWith(`${ISSUER}.`);

export function signThinking(request: Fields, content: Fields[]): Fields[] {
  if (!content.some(isUnsigned)) return content;
  const prefix = new Prefix(request);
  for (const message of listOf(request.messages)) {
    for (const block of blocksOf(message.content)) prefix.append(message.role, block);
  }
  return content.map((block) => {
    const signed = isUnsigned(block) ? { ...block, signature: prefix.sign(block) } : block;
    prefix.append('assistant', signed);
    return signed;
  });
}

/** Signatures from elsewhere, such as a recording, cannot be checked and pass. */
export function* bindingProblems(request: Fields): Generator<string> {
  if (![...everyBlock(request.messages)].some(({ block }) => isSignedHere(block))) return;
  const dropsMismatches = fieldsOf(fieldsOf(request.thinking).block_binding).prefix_mismatch_behavior === 'drop_block';
  const prefix = new Prefix(request);
  for (const [index, message] of listOf(request.messages).entries()) {
    for (const [position, block] of blocksOf(message.content).entries()) {
      if (isSignedHere(block)) {
        const invalid = `messages.${index}.content.${position}: Invalid \`signature\` in \`thinking\` block`;
        if (String(block.signature).split('.')[1] !== fingerprint(block.thinking)) yield invalid;
        const mismatch = dropsMismatches ? undefined : prefix.mismatch(block);
        if (mismatch) {
          yield `${invalid}. The block is bound to a different conversation. Remove the block, or set ` +
            `\`thinking.block_binding.prefix_mismatch_behavior\` to "drop_block". ${mismatch}`;
        }
      }
      prefix.append(message.role, block);
    }
  }
}
