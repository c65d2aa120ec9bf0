import type Anthropic from '@anthropic-ai/sdk';

export { checkAgentName, checkContent, checkId, checkUser } from '../contract/input.ts';

/** Text of up to 400,000 characters, or blocks of up to 20 MB in all. */
export type MessageContent =
  | string
  | (
      | Anthropic.TextBlockParam
      | Anthropic.ImageBlockParam
      | Anthropic.DocumentBlockParam
      | Anthropic.SearchResultBlockParam
      | Anthropic.ContainerUploadBlockParam
    )[];

/** A message of the Messages API. What `transcript()` gives fits too. */
export type ImportedMessage = Anthropic.MessageParam | Anthropic.Beta.BetaMessageParam;
