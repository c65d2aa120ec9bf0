import { Node, type UnionTypeNode } from 'ts-morph';
import type { EntryPoint } from './declarations.ts';
import { commentOf, type Item, isHidden, isOpaque } from './items.ts';

export const FOLDER = 'docs/reference';

const fileOf = ({ name }: EntryPoint): string => `${name.split('/').at(-1)}.md`;
const oneLine = (text: string): string => text.replace(/\s+/g, ' ').trim();
const code = (text: string): string => (text.includes('`') ? `\`\` ${text} \`\`` : `\`${text}\``);

/** The compiler spells out where an inferred type comes from, which says nothing to a reader. */
const declared = (text: string): string =>
  text.replace(/^(export )?(declare )?/, '').replace(/import\(["'][^"']*["']\)\./g, '');

const signature = (text: string): string =>
  oneLine(declared(text).replace(/\/\*\*.*?\*\//gs, ''))
    .replace(/; \}/g, ' }')
    .replace(/;$/, '');

const block = (text: string): string => `\`\`\`typescript\n${text.replaceAll('    ', '  ')}\n\`\`\``;

/** A field, with those of its own fields that have a comment beneath it. */
function memberLines(member: Node, indent = ''): string[] {
  const [comment = '', ...points] = commentOf(member).split(/^- /m).map(oneLine);
  const line = `${indent}- ${code(signature(member.getText()))}${comment && `: ${comment}`}`;
  const inner = indent ? [] : member.getDescendants().filter((node) => Node.isTypeElement(node) && commentOf(node));
  return [line, ...points.map((point) => `${indent}  - ${point}`), ...inner.flatMap((node) => memberLines(node, '  '))];
}

/** One line for each alternative. Its comment stands before the `|`, where the compiler attaches it to nothing. */
function unionLines(union: UnionTypeNode): string[] {
  const parts = union.getTypeNodes();
  const lines = parts.map((part, index) => {
    const start = parts[index - 1]?.getEnd() ?? union.getPos();
    const text = union.getSourceFile().getFullText().slice(start, part.getEnd());
    const comments = [...text.matchAll(/\/\*\*(.*?)\*\//gs)].map(([, words = '']) => words.replace(/^\s*\*/gm, ''));
    const comment = oneLine(comments.join(' '));
    return `- ${code(signature(part.getText()).replace(/^\((.*)\)$/, '$1'))}${comment && `: ${comment}`}`;
  });
  return ['One of:', '', ...lines];
}

function bodyOf(node: Node): string[] {
  if (isOpaque(node)) return [];
  if (Node.isTypeAliasDeclaration(node)) {
    const type = node.getTypeNodeOrThrow();
    if (Node.isUnionTypeNode(type) && type.getText().includes('{') && node.getTypeParameters().length === 0)
      return [unionLines(type).join('\n')];
  }
  if (!Node.isInterfaceDeclaration(node) && !Node.isClassDeclaration(node)) return [block(declared(node.getText()))];
  const members: Node[] = node.getMembers();
  const head = node.getText().slice(0, (members[0]?.getStart(true) ?? node.getEnd() - 1) - node.getStart());
  const saysMore = node.getTypeParameters().length + node.getHeritageClauses().length > 0;
  const fields = members.filter((member) => !isHidden(member)).flatMap((member) => memberLines(member));
  return [saysMore ? code(signature(head).replace(/ ?\{$/, '')) : '', fields.join('\n')];
}

/** Functions come first, as they are what a reader looks up. */
function sorted(items: Item[]): Item[] {
  const rank = ({ name, isExported }: Item) => (isExported ? Number(/^[A-Z]/.test(name)) : 2);
  return items.toSorted((a, b) => rank(a) - rank(b) || a.name.localeCompare(b.name, 'en'));
}

class Pages {
  readonly #items: Item[];

  constructor(items: Item[]) {
    this.#items = sorted(items);
  }

  /** Headings that differ only in case get numbered anchors, in the page's order. */
  #link(item: Item, from: EntryPoint): string {
    const anchor = item.name.toLowerCase();
    const place = this.#items
      .filter((one) => one.home === item.home && one.name.toLowerCase() === anchor)
      .indexOf(item);
    return `[${item.name}](${item.home === from ? '' : fileOf(item.home)}#${anchor}${place > 0 ? `-${place}` : ''})`;
  }

  #links(items: Item[], from: EntryPoint): string {
    return items.map((item) => this.#link(item, from)).join(', ');
  }

  #section({ name, nodes, uses, home, isExported }: Item): string[] {
    return [
      `${isExported ? '##' : '###'} ${name}`,
      ...nodes.flatMap((node) => [commentOf(node), ...bodyOf(node)]),
      uses.length > 0 ? `Uses ${this.#links(sorted(uses), home)}.` : '',
    ];
  }

  render(entryPoint: EntryPoint): string {
    const declarations = new Set<Node | undefined>([...entryPoint.file.getExportedDeclarations().values()].flat());
    const exported = this.#items.filter(({ nodes }) => declarations.has(nodes[0]));
    const own = this.#items.filter(({ home }) => home === entryPoint);
    const supporting = own.filter(({ isExported }) => !isExported);
    const parts = [
      `# ${entryPoint.name}`,
      '<!-- Generated from the doc comments by `npm run reference`. -->',
      `Exports ${this.#links(exported, entryPoint)}. The [manual](../README.md) has the guides.`,
      ...own.filter(({ isExported }) => isExported).flatMap((item) => this.#section(item)),
      supporting.length > 0 ? '## Supporting types\n\nThese are not exported, so their names may change.' : '',
      ...supporting.flatMap((item) => this.#section(item)),
    ];
    return `${parts.filter(Boolean).join('\n\n')}\n`;
  }
}

/** Each page's text, by its path. */
export function renderPages(entryPoints: EntryPoint[], items: Item[]): Map<string, string> {
  const pages = new Pages(items);
  return new Map(entryPoints.map((entryPoint) => [`${FOLDER}/${fileOf(entryPoint)}`, pages.render(entryPoint)]));
}
