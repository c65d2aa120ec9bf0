import { type Block, blocksOf, type Content, isBlankText, isRecord, isSuppliable, textOf, tidied } from './content.ts';
import { SteadyhandError } from './errors.ts';
import { isTooDeep, jsonBytes, SIZES } from './sizes.ts';
import type { User } from './user.ts';

const invalid = (message: string) => new SteadyhandError('invalid_argument', message);

export function checkId(what: string, id: unknown): string {
  const clean = typeof id === 'string' ? id.trim() : '';
  if (clean !== '' && clean.isWellFormed() && new TextEncoder().encode(clean).length <= SIZES.idBytes) return clean;
  throw invalid(`${what} must be a string of 1 to ${SIZES.idBytes} bytes.`);
}

/** Why a caller's value cannot be sent as JSON, if it cannot. Ask this before anything that recurses over it. */
export function jsonProblem(what: string, value: unknown, maxDepth: number = SIZES.jsonDepth): string | undefined {
  if (isTooDeep(value, maxDepth))
    return `${what} is nested over ${maxDepth} levels deep, or contains itself. Flatten it.`;
  try {
    JSON.stringify(value);
    return undefined;
  } catch (error) {
    return `${what} cannot be written as JSON: ${(error as Error).message}.`;
  }
}

function checkJson(what: string, value: unknown, maxDepth?: number): void {
  const problem = jsonProblem(what, value, maxDepth);
  if (problem) throw invalid(problem);
}

export function checkUser(user: User, maxDepth?: number): User {
  if (!isRecord(user)) throw invalid('user is missing. Say whose conversation it is: user: { id }.');
  checkJson('user', user, maxDepth);
  const { id, tenant, roles } = user as User;
  if (roles !== undefined && !(Array.isArray(roles) && roles.every((role) => typeof role === 'string'))) {
    throw invalid('user.roles must be a list of strings.');
  }
  if (jsonBytes(user) > SIZES.userBytes) {
    throw new SteadyhandError(
      'too_large',
      `user is over ${SIZES.userBytes / 1024} KB. Keep ids in it, and look the rest up in tools.`,
    );
  }
  return { ...user, id: checkId('user.id', id), tenant: tenant == null ? undefined : checkId('user.tenant', tenant) };
}

export function checkContent(given: unknown, maxDepth?: number): Content {
  checkJson('The message', given, maxDepth);
  if (typeof given !== 'string' && !(Array.isArray(given) && given.every(isSuppliable))) {
    throw invalid(
      'A message must be a string, or a list of text, image, document, search_result and container_upload blocks.',
    );
  }
  const content: Content = typeof given === 'string' ? given : tidied(given as Block[]);
  if (blocksOf(content).every(isBlankText))
    throw invalid('The message is empty. Send some text, an image or a document.');
  if (textOf(content).length > SIZES.messageCharacters) {
    throw new SteadyhandError(
      'too_large',
      `The message is over the limit of ${SIZES.messageCharacters} characters. Send less, or send it as a document.`,
    );
  }
  if (jsonBytes(content) > SIZES.contentBytes) {
    throw new SteadyhandError(
      'too_large',
      `The message is over the limit of ${SIZES.contentBytes / 1024 / 1024} MB, counted as base64. Send smaller files.`,
    );
  }
  return content;
}

export function checkAgentName(agent: unknown): string {
  if (typeof agent === 'string' && /^[\w-]{1,64}$/.test(agent.trim())) return agent.trim();
  throw invalid("agent must be an agent's name, as given to defineAgent.");
}

/** A message's context. A blank one is none. */
export function checkContext(context: unknown): string | undefined {
  if (context === undefined) return undefined;
  if (typeof context === 'string' && context.length <= SIZES.newsCharacters)
    return context.trim() ? context : undefined;
  throw new SteadyhandError('invalid_argument', `context must be text of at most ${SIZES.newsCharacters} characters.`);
}
