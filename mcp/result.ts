import { isDeepStrictEqual } from 'node:util';
import type { CallToolResult } from '@modelcontextprotocol/client';
import { type Block, isRecord } from '../contract/content.ts';
import { say } from '../contract/sentences.ts';

type Part = CallToolResult['content'][number];

const IMAGE_TYPES = ['image/jpeg', 'image/png', 'image/gif', 'image/webp'];

const text = (value: string): Block => ({ type: 'text', text: value });

function media(data: string, mimeType = 'application/octet-stream'): Block {
  const type = mimeType.replace(/;.*/s, '').trim().toLowerCase().replace('/jpg', '/jpeg');
  const source = { type: 'base64', media_type: type, data };
  if (IMAGE_TYPES.includes(type)) return { type: 'image', source };
  if (type === 'application/pdf') return { type: 'document', source };
  return text(type.startsWith('text/') ? Buffer.from(data, 'base64').toString() : say.unreadableMedia(type));
}

function toBlock(part: Part): Block {
  switch (part.type) {
    case 'text':
      return text(part.text);
    case 'image':
    case 'audio':
      return media(part.data, part.mimeType);
    case 'resource':
      return 'text' in part.resource ? text(part.resource.text) : media(part.resource.blob, part.resource.mimeType);
    case 'resource_link':
      return text(JSON.stringify({ link: part.uri, name: part.name, description: part.description }));
  }
}

function parseOrKeep(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return json;
  }
}

/** Most servers send their structured content twice: as it is, or under one field, and again as ordinary content. */
function isAlreadyInContent(structured: unknown, parts: Part[]): boolean {
  const fields = isRecord(structured) ? Object.values(structured) : [];
  const forms = [parts, ...parts.flatMap((part) => (part.type === 'text' ? [part.text, parseOrKeep(part.text)] : []))];
  const values = fields.length === 1 ? [structured, fields[0]] : [structured];
  return values.some((value) => forms.some((form) => isDeepStrictEqual(form, value)));
}

export function toBlocks({ content = [], structuredContent }: CallToolResult): Block[] {
  const blocks = content.map(toBlock);
  if (structuredContent === undefined || isAlreadyInContent(structuredContent, content)) return blocks;
  return [...blocks, text(JSON.stringify(structuredContent))];
}

export const joinText = (blocks: Block[]): string =>
  blocks.flatMap((block) => (block.type === 'text' ? [block.text] : [])).join('\n');
