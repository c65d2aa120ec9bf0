import { readFileSync } from 'node:fs';
import { Project, type ResolutionHostFactory, type SourceFile, ts } from 'ts-morph';

export interface EntryPoint {
  /** As a program imports it, such as `steadyhand/client`. */
  name: string;
  file: SourceFile;
}

/** These are half of what the compiler would parse, and no type of ours is made from theirs. */
const HUGE = /^(@temporalio\/proto|webpack|rxjs)\b/;

const withoutHugePackages: ResolutionHostFactory = (host, options) => ({
  resolveModuleNames: (names, from) =>
    names.map((name) =>
      HUGE.test(name) ? undefined : ts.resolveModuleName(name, from, options(), host).resolvedModule,
    ),
});

/** The package's built declarations, which are what a user's editor reads. */
export function loadDeclarations(): { project: Project; entryPoints: EntryPoint[] } {
  const exports: Record<string, string> = JSON.parse(readFileSync('package.json', 'utf8')).exports;
  const project = new Project({
    compilerOptions: {
      strict: true,
      module: ts.ModuleKind.NodeNext,
      lib: ['lib.es2023.d.ts'],
      target: ts.ScriptTarget.ES2023,
      types: [],
    },
    resolutionHost: withoutHugePackages,
  });
  const entryPoints = Object.entries(exports)
    .filter(([, file]) => file.endsWith('.js'))
    .map(([path, file]) => ({
      name: `steadyhand${path.slice(1)}`,
      file: project.addSourceFileAtPath(file.replace(/js$/, 'd.ts')),
    }));
  return { project, entryPoints };
}
