import { randomUUID } from 'node:crypto';
import { mkdir, mkdtemp, readFile, rm, symlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { publint } from 'publint';
import { call, scriptedClaude } from 'steadyhand/testing';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { resultsOf } from '../support/agents.ts';
import { CHECKOUT, commitCheckout, installedProject, packCheckout, project } from '../support/installed-project.ts';
import { followTutorial } from '../support/tutorial.ts';

const checkout = project(CHECKOUT);
const manifest = JSON.parse(await checkout.read('package.json'));
const entryPoints = Object.keys(manifest.exports)
  .filter((path) => path !== './package.json')
  .map((path) => `steadyhand${path.slice(1)}`);
const temporalVersion = JSON.parse(await checkout.read('node_modules/@temporalio/worker/package.json')).version;

const [, example] = /```ts\n(.*?)```/s.exec(await checkout.read('README.md'));
const IMPORT = /^import (\{.*\}) from ('.*');$/gm;
const EXAMPLES = {
  mjs: example,
  cjs: `(async () => {\n${example.replace(IMPORT, 'const $1 = require($2);')}})();`,
};

// Both installs start at once, and each test waits for the one that it needs.
const folder = await mkdtemp(join(tmpdir(), 'steadyhand-package-'));
const ownTemporal = ['activity', 'client', 'worker', 'workflow'].map((name) => [
  `@temporalio/${name}`,
  temporalVersion,
]);
const tarball = packCheckout(join(folder, 'packed'));
const packed = tarball.then((path) =>
  installedProject(join(folder, 'from-pack'), path, Object.fromEntries(ownTemporal)),
);
const cloned = commitCheckout(join(folder, 'repository')).then((url) =>
  installedProject(join(folder, 'from-git'), url),
);
const installed = Promise.allSettled([packed, cloned]);

afterAll(async () => {
  await installed;
  await rm(folder, { recursive: true });
});

async function expectExampleToRun(app, extension, env = {}) {
  const claude = await scriptedClaude([call('order_status', { orderId: 'A17' }), 'It has shipped.']);
  await app.write(`agent.${extension}`, EXAMPLES[extension]);
  const printed = await app
    .run('node', [`agent.${extension}`], {
      ANTHROPIC_BASE_URL: claude.url,
      ANTHROPIC_API_KEY: 'dummy',
      TEMPORAL_ADDRESS: process.env.STEADYHAND_TEST_ADDRESS,
      TEMPORAL_TASK_QUEUE: randomUUID(),
      ...env,
    })
    .finally(claude.close);
  expect(printed).toBe('It has shipped.\n');
  expect(claude.problems).toEqual([]);
  const [result] = resultsOf(claude.requests[1].messages);
  expect(JSON.parse(result.content)).toEqual({ orderId: 'A17', customer: 'c-17', status: 'shipped' });
}

const NO_BUNDLE = { STEADYHAND_WORKFLOW_BUNDLE: undefined };

describe('installed from npm pack, in an app that already uses Temporal', () => {
  test('publint has nothing to say', async () => {
    const bytes = new Uint8Array(await readFile(await tarball));
    expect((await publint({ pack: { tarball: bytes.buffer } })).messages).toEqual([]);
  });

  test("the README's example runs from ESM, and bundles the workflows itself", async () => {
    await expectExampleToRun(await packed, 'mjs', NO_BUNDLE);
  });

  test("the README's example runs from CommonJS", async () => {
    await expectExampleToRun(await packed, 'cjs');
  });

  test('every entry point gives CommonJS the very exports that it gives ESM', async () => {
    const app = await packed;
    await app.write(
      'entry-points.cjs',
      `const names = ${JSON.stringify(entryPoints)};
      const required = names.map((name) => require(name));
      Promise.all(names.map((name) => import(name))).then((imported) => {
        const shared = (index) => Object.keys(imported[index]).filter((key) => imported[index][key] === required[index][key]);
        console.log(JSON.stringify(names.map((name, index) => shared(index).sort())));
      });`,
    );
    const exported = await Promise.all(entryPoints.map(async (name) => Object.keys(await import(name)).sort()));
    expect(JSON.parse(await app.run('node', ['entry-points.cjs']))).toEqual(exported);
  });

  test('steadyhand/client loads neither the worker nor webpack', async () => {
    const app = await packed;
    await app.write(
      'loaded.cjs',
      `const loaded = () => Object.keys(require.cache).join();
      require('steadyhand/client');
      const byClient = loaded();
      require('steadyhand/worker');
      require('webpack');
      console.log(JSON.stringify([byClient, loaded()]));`,
    );
    const [byClient, afterwards] = JSON.parse(await app.run('node', ['loaded.cjs']));
    for (const heavy of ['/@temporalio/worker/', '/@temporalio/core-bridge/', '/webpack/']) {
      expect([heavy, byClient.includes(heavy), afterwards.includes(heavy)]).toEqual([heavy, false, true]);
    }
  });

  test("types resolve under strict tsc, and an app's own User fields reach a tool", async () => {
    const app = await packed;
    const sources = {
      'example.mts': example,
      'entry-points.cts': entryPoints.map((name, index) => `export * as entry${index} from '${name}';`).join('\n'),
      'user.mts': `import { defineTool } from 'steadyhand';
        import { z } from 'zod';
        declare module 'steadyhand' {
          interface User { plan?: 'free' | 'paid' }
        }
        defineTool({
          name: 'plan',
          description: 'The plan.',
          inputSchema: z.object({ months: z.int() }),
          effect: 'read',
          run({ months }, { user }) {
            user.plan satisfies 'free' | 'paid' | undefined;
            user.id satisfies string;
            // @ts-expect-error
            user.plan satisfies number | undefined;
            // @ts-expect-error
            months satisfies string;
          },
        });`,
    };
    for (const [name, source] of Object.entries(sources)) await app.write(`types/${name}`, source);
    await app.write('types/tsconfig.json', {
      compilerOptions: { strict: true, module: 'nodenext', types: ['node'], skipLibCheck: true, noEmit: true },
    });
    onTestFinished(() => rm(join(app.folder, 'types'), { recursive: true }));
    expect(await app.run(join(CHECKOUT, 'node_modules/.bin/tsc'), ['-p', 'types'])).toBe('');
  });

  test('the bin runs', async () => {
    expect(await (await packed).run('node_modules/.bin/steadyhand', ['--version'])).toBe(`${manifest.version}\n`);
  });

  test("there is one copy of Temporal's SDK, but for what envconfig pins", async () => {
    const { packages } = JSON.parse(await (await packed).read('package-lock.json'));
    const copies = Object.entries(packages).filter(([path]) => /@temporalio\/[^/]+$/.test(path));
    const others = copies
      .filter(([path, { version }]) => !/^node_modules\/@temporalio\/[^/]+$/.test(path) || version !== temporalVersion)
      .map(([path]) => path.replaceAll('node_modules/', ''));
    // envconfig is released later than the rest, and pins common and proto to its own version.
    const pinned = /^@temporalio\/envconfig(\/@temporalio\/(common|proto))?$/;
    expect(others.filter((path) => !pinned.test(path))).toEqual([]);
    expect(copies.map(([path]) => path)).toContain('node_modules/@temporalio/worker');
  });

  test('the tutorial works in an empty folder with no key, up to an approved refund, and its code type-checks', async () => {
    const app = project(join(folder, 'tutorial'));
    await mkdir(app.folder);
    await app.run('npm', ['init', '-y']);
    // In the place of a second install of the same tarball.
    await symlink(join((await packed).folder, 'node_modules'), join(app.folder, 'node_modules'));
    expect(await followTutorial(app)).toEqual(expect.arrayContaining(['chat', 'inbox', 'checks']));
    await app.write('tsconfig.json', await checkout.read('templates/tsconfig.json'));
    expect(await app.run(join(CHECKOUT, 'node_modules/.bin/tsc'), [])).toBe('');
  });

  // Last, because it adds to the app's package.json.
  test('the project that init writes passes its own test, type check and steadyhand check', async () => {
    const app = await packed;
    await app.run('node_modules/.bin/steadyhand', ['init']);
    await app.run('npm', ['install']);
    const [tested] = await Promise.all(['test', 'typecheck', 'check'].map((script) => app.run('npm', ['run', script])));
    expect(tested).toMatch(/\bpass [1-9]/);
  });
});

describe('installed from a git URL, in an empty project', () => {
  test("the README's example runs from ESM", async () => {
    await expectExampleToRun(await cloned, 'mjs');
  });

  test("the README's example runs from CommonJS, and bundles the workflows itself", async () => {
    await expectExampleToRun(await cloned, 'cjs', NO_BUNDLE);
  });
});
