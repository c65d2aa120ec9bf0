import { createCodecServer, createServer } from 'steadyhand/server';
import { ts } from 'ts-morph';
import { createProgram } from '../../cli/program.ts';
import { QUERIES, SEARCH_ATTRIBUTES, SIGNALS, WORKFLOWS } from '../../contract/names.ts';
import { loadDeclarations } from '../../dev/reference/declarations.ts';

/** Programs hand these back to Steadyhand whole, so their fields are the runtime's own. */
const OPAQUE = new Set([
  'Tool',
  'Toolset',
  'Agent',
  'Outcome',
  'Step',
  'Script',
  'steadyhandConversation',
  'steadyhandSegment',
  'steadyhandDelivery',
  'Budget',
  'Guard',
  'RecordStore',
  'LogEntry',
  'steadyhandBudget',
  'steadyhandBudgetReport',
  'InboxReader',
  'CountedPage',
  'CountedRequest',
  'EditTrial',
  'EditPreview',
  'WorkerNames',
]);
const DEEPEST = 5;

/** Every export, with the fields, parameters and string values that can be reached from it. */
function typeLines() {
  const { project, entryPoints } = loadDeclarations();
  const checker = project.getTypeChecker().compilerObject;
  const isOurs = (node) => node !== undefined && !node.getSourceFile().fileName.includes('/node_modules/');
  const exported = entryPoints.flatMap(({ name, file }) =>
    file.getExportSymbols().map((symbol) => ({
      path: `type ${name} ${symbol.getName()}`,
      symbol: (symbol.getAliasedSymbol() ?? symbol).compilerSymbol,
    })),
  );
  const listed = new Set(exported.map(({ symbol }) => symbol));
  const lines = new Set(exported.map(({ path }) => path));

  function walk(type, path, depth) {
    if (type.isTypeParameter()) {
      const bound = type.getConstraint() ?? type.getDefault();
      return bound && walk(bound, path, depth);
    }
    const name = type.aliasSymbol ?? type.symbol;
    const isListedElsewhere = depth > 0 && listed.has(name) && !(name.flags & ts.SymbolFlags.Function);
    if (depth > DEEPEST || OPAQUE.has(name?.name) || OPAQUE.has(type.symbol?.name) || isListedElsewhere) return;
    if (type.isIntersection() && type.types.some((part) => OPAQUE.has(part.symbol?.name))) return;
    if (type.isStringLiteral()) {
      if (!type.value.startsWith('claude-')) lines.add(`${path} = ${type.value}`);
      return;
    }
    if (type.isUnion()) {
      if (!type.aliasSymbol || isOurs(type.aliasSymbol.declarations[0]))
        for (const part of type.types) walk(part, path, depth || 1);
      return;
    }
    if (/^(Promise|Array|ReadonlyArray|Async\w+)$/.test(name?.name))
      return walk(checker.getTypeArguments(type)[0], path, depth || 1);
    for (const signature of type.getCallSignatures().filter(({ declaration }) => isOurs(declaration))) {
      for (const [index, parameter] of signature.parameters.entries()) {
        lines.add(`${path}(${index})`);
        walk(checker.getTypeOfSymbol(parameter), `${path}(${index})`, depth + 1);
      }
      walk(signature.getReturnType(), `${path}()`, depth + 1);
    }
    for (const property of type.getProperties()) {
      if (!isOurs(property.declarations?.[0]) || /^(#|__)/.test(property.name)) continue;
      lines.add(`${path}.${property.name}`);
      walk(checker.getTypeOfSymbol(property), `${path}.${property.name}`, depth + 1);
    }
  }

  const walked = new Set();
  for (const { path, symbol } of exported) {
    if (walked.has(symbol)) continue;
    walked.add(symbol);
    walk(
      symbol.flags & ts.SymbolFlags.Type ? checker.getDeclaredTypeOfSymbol(symbol) : checker.getTypeOfSymbol(symbol),
      path,
      0,
    );
  }
  return [...lines];
}

function commandLines(command, path = 'command steadyhand') {
  return [
    path,
    ...command.options.flatMap(({ long, short, envVar }) =>
      [long, short, envVar].filter(Boolean).map((name) => `${path} ${name}`),
    ),
    ...command.registeredArguments.map((_, index) => `${path} <${index}>`),
    ...command.commands.flatMap((inner) => commandLines(inner, `${path} ${inner.name()}`)),
  ];
}

function routeLines() {
  const authenticate = () => null;
  const api = createServer({ client: { conversations: {} }, agents: [], authenticate });
  const codec = createCodecServer({
    authenticate,
    role: 'r',
    encryptionKeys: `k:${Buffer.alloc(32).toString('base64')}`,
  });
  return [...api.routes, ...codec.routes]
    .filter(({ method }) => method !== 'ALL')
    .map(({ method, path }) => `route ${method} ${path}`);
}

export function publicSurface() {
  const names = {
    workflow: WORKFLOWS,
    signal: SIGNALS,
    query: QUERIES,
    'search-attribute': Object.keys(SEARCH_ATTRIBUTES),
  };
  const wire = Object.entries(names).flatMap(([kind, group]) => Object.values(group).map((name) => `${kind} ${name}`));
  return [...new Set([...typeLines(), ...commandLines(createProgram()), ...routeLines(), ...wire])].sort();
}
