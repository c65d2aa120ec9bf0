import { type JSDoc, Node, SyntaxKind } from 'ts-morph';
import type { EntryPoint } from './declarations.ts';

/** One section of the reference: an export, or a type that an export's declaration names. */
export interface Item {
  name: string;
  /** Several for an overloaded function. */
  nodes: Node[];
  /** The first entry point that exports it or, if none does, that leads to it. */
  home: EntryPoint;
  isExported: boolean;
  uses: Item[];
}

function docsOf(node: Node): JSDoc[] {
  const holder = Node.isVariableDeclaration(node) ? node.getVariableStatement() : node;
  return Node.isJSDocable(holder) ? holder.getJsDocs() : [];
}

export const commentOf = (node: Node): string => docsOf(node).at(-1)?.getDescription().trim() ?? '';

const hasTag = (node: Node, name: string): boolean =>
  docsOf(node).some((doc) => doc.getTags().some((tag) => tag.getTagName() === name));

/** `@opaque` marks what programs only hand back to Steadyhand, so that its insides are not listed. */
export const isOpaque = (node: Node): boolean => hasTag(node, 'opaque');

/** Of our classes, programs construct only the errors. */
export const isHidden = (member: Node): boolean =>
  Node.isConstructorDeclaration(member)
    ? !member.getParent().getName()?.endsWith('Error')
    : hasTag(member, 'internal') || /^(#|private |protected |static \[|(readonly )?__)/.test(member.getText());

const isOurType = (node: Node): boolean =>
  !node.getSourceFile().isInNodeModules() &&
  (Node.isInterfaceDeclaration(node) || Node.isTypeAliasDeclaration(node) || Node.isClassDeclaration(node));

function typesNamedIn(node: Node): Node[] {
  if (isOpaque(node)) return [];
  const hidden = node.forEachChildAsArray().filter(isHidden);
  return node.getDescendantsOfKind(SyntaxKind.Identifier).flatMap((identifier) => {
    if (hidden.some((member) => member.containsRange(identifier.getPos(), identifier.getEnd()))) return [];
    const symbol = /^[A-Z]/.test(identifier.getText()) ? identifier.getSymbol() : undefined;
    return (symbol?.getAliasedSymbol() ?? symbol)?.getDeclarations().filter(isOurType).slice(0, 1) ?? [];
  });
}

export function collectItems(entryPoints: EntryPoint[]): Item[] {
  const items = new Map<Node | undefined, Item>();
  for (const home of entryPoints) {
    for (const [name, nodes] of home.file.getExportedDeclarations())
      if (!items.has(nodes[0])) items.set(nodes[0], { name, nodes, home, isExported: true, uses: [] });
  }
  const follow = (item: Item) => {
    for (const node of new Set(item.nodes.flatMap(typesNamedIn))) {
      const known = items.get(node);
      const name = node.getSymbolOrThrow().getName();
      const used = known ?? { name, nodes: [node], home: item.home, isExported: false, uses: [] };
      items.set(node, used);
      if (used !== item) item.uses.push(used);
      if (!known) follow(used);
    }
  };
  for (const item of [...items.values()]) follow(item);
  return [...items.values()];
}

/** Each export that an editor would show with no word of explanation, and the source file to add one to. */
export const undocumented = (items: Item[]): string[] =>
  items
    .filter(({ isExported, nodes }) => isExported && !nodes.every(commentOf))
    .map(({ name, nodes }) => {
      const source = nodes[0]
        ?.getSourceFile()
        .getFilePath()
        .replace(/^.*\/dist\/|\.d(?=\.ts$)/g, '');
      return `${name} in ${source}`;
    });
