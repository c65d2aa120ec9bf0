import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { extname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger, type WorkflowBundle } from '@temporalio/worker';
import { SteadyhandError } from '../contract/errors.ts';

const require = createRequire(import.meta.url);

const workflowModule = (name: string): string =>
  fileURLToPath(new URL(`../workflows/${name}${extname(import.meta.url)}`, import.meta.url));

/** Any bundle that holds Steadyhand's workflows needs this among its interceptor modules. */
export const WORKFLOW_INTERCEPTORS = workflowModule('interceptors');

/** A bundle runs only under the very versions that built it. */
function stamp(): string {
  const version = (name: string) => (require(`${name}/package.json`) as { version: string }).version;
  return `/* steadyhand ${version('steadyhand')}, temporal ${version('@temporalio/worker')} */`;
}

const built = new Map<string | undefined, Promise<string>>();

/** The code of the workflow bundle. It is built once in a process. */
export function buildWorkflowBundle({ payloadConverterPath }: { payloadConverterPath?: string } = {}): Promise<string> {
  const code =
    built.get(payloadConverterPath) ??
    bundleWorkflowCode({
      workflowsPath: workflowModule('index'),
      workflowInterceptorModules: [WORKFLOW_INTERCEPTORS],
      payloadConverterPath,
      logger: new DefaultLogger('ERROR'),
    }).then((bundle) => bundle.code.replace('var __TEMPORAL__', `${stamp()}$&`));
  built.set(payloadConverterPath, code);
  return code;
}

export async function loadBundle(path: string | undefined, payloadConverterPath?: string): Promise<WorkflowBundle> {
  if (!path) return { code: await buildWorkflowBundle({ payloadConverterPath }) };
  const fix = 'Build it again with `steadyhand bundle`.';
  const code = await readFile(path, 'utf8').catch((cause: unknown) => {
    throw new SteadyhandError('invalid_settings', `The workflow bundle ${path} cannot be read. ${fix}`, { cause });
  });
  if (code.includes(stamp())) return { code };
  throw new SteadyhandError(
    'invalid_settings',
    `The workflow bundle ${path} is from other versions than are installed. ${fix}`,
  );
}
