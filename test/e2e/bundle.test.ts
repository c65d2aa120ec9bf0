import { readFile } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { CHECKOUT, project } from '../support/installed-project.ts';

test("the workflow bundle holds only contract/, workflows/ and Temporal's own packages", async () => {
  const code = await readFile(process.env.STEADYHAND_WORKFLOW_BUNDLE, 'utf8');
  const modules = [...code.matchAll(/^\/\*\*\*\/ "(\.[^"]+)"/gm)].map(([, path]) => path);
  const packageOf = (path) => /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1];

  const folders = modules.filter((path) => !packageOf(path)).map((path) => /dist\/([^/]+)/.exec(path)?.[1] ?? path);
  expect(new Set(folders)).toEqual(new Set(['contract', 'workflows']));

  const { packages } = JSON.parse(await project(CHECKOUT).read('package-lock.json'));
  const temporals = new Set(['@temporalio/workflow']);
  for (const name of temporals) {
    const { dependencies, peerDependencies } = packages[`node_modules/${name}`];
    for (const dependency of Object.keys({ ...dependencies, ...peerDependencies })) temporals.add(dependency);
  }
  const bundled = new Set(modules.flatMap((path) => packageOf(path) ?? []));
  expect(bundled).toContain('@temporalio/workflow');
  expect([...bundled].filter((name) => !temporals.has(name) && name !== '@temporalio/worker')).toEqual([]);
});
