import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { extname } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { DataConverter } from '@temporalio/common';
import { bundleWorkflowCode, DefaultLogger, type WorkflowBundle } from '@temporalio/worker';
import { SteadyhandError } from '../contract/errors.ts';

const require = createRequire(import.meta.url);

export const workflowModule = (name: string): string =>
  fileURLToPath(new URL(`../workflows/${name}${extname(import.meta.url)}`, import.meta.url));

/** Any bundle that holds Steadyhand's workflows needs this among its interceptor modules. */
export const WORKFLOW_INTERCEPTORS = workflowModule('interceptors');

/** The parts of a data converter that run inside workflows, and so must be in the bundle. */
type Converters = Pick<DataConverter, 'payloadConverterPath' | 'failureConverterPath'>;

/** A bundle runs only under the very versions that built it, and with the converters that it holds. */
export function versionStamp({ payloadConverterPath, failureConverterPath }: Converters): string {
  const version = (name: string) => (require(`${name}/package.json`) as { version: string }).version;
  const own = [payloadConverterPath && ', payload converter', failureConverterPath && ', failure converter'];
  return `/* steadyhand ${version('steadyhand')}, temporal ${version('@temporalio/worker')}${own.join('')} */`;
}

const built = new Map<string, Promise<string>>();

/** The code of the workflow bundle. It is built once in a process. */
export function buildWorkflowBundle({ payloadConverterPath, failureConverterPath }: Converters = {}): Promise<string> {
  const converters = { payloadConverterPath, failureConverterPath };
  const key = JSON.stringify(converters);
  const code =
    built.get(key) ??
    bundleWorkflowCode({
      workflowsPath: workflowModule('index'),
      workflowInterceptorModules: [WORKFLOW_INTERCEPTORS],
      // These modules keep no state at module level, so all conversations share one copy instead of each loading its own.
      preloadModules: [workflowModule('sdk/no-promise-stacks'), workflowModule('index'), WORKFLOW_INTERCEPTORS],
      ...converters,
      logger: new DefaultLogger('ERROR'),
    }).then((bundle) => bundle.code.replace('var __TEMPORAL__', `${versionStamp(converters)}$&`));
  built.set(key, code);
  return code;
}

export async function loadBundle(path: string | undefined, converters: Converters = {}): Promise<WorkflowBundle> {
  if (!path) return { code: await buildWorkflowBundle(converters) };
  const fix = 'Build it again with `steadyhand bundle`, or with buildWorkflowBundle(dataConverter).';
  const code = await readFile(path, 'utf8').catch((cause: unknown) => {
    throw new SteadyhandError('invalid_settings', `The workflow bundle ${path} cannot be read. ${fix}`, { cause });
  });
  if (code.includes(versionStamp(converters))) return { code };
  throw new SteadyhandError(
    'invalid_settings',
    `The workflow bundle ${path} is from other versions or data converters than this worker has. ${fix}`,
  );
}
