import { createRequire } from 'node:module';
import { resolve } from 'node:path';

const own = createRequire(import.meta.url);

function versionOf(name: string, require: NodeJS.Require): string | undefined {
  try {
    return (require(`${name}/package.json`) as { version: string }).version;
  } catch {
    // Not every project has every package of the SDK.
    return undefined;
  }
}

/** Steadyhand leans on internals of Temporal's SDK, so it throws unless each package is at the tested version. */
export function checkSdkVersions(): string {
  const { peerDependencies } = own('steadyhand/package.json') as { peerDependencies: Record<string, string> };
  const tested = Object.entries(peerDependencies).filter(([name]) => name.startsWith('@temporalio/'));
  // A package manager may give the project another copy than it gives Steadyhand.
  const places = [own, createRequire(resolve('package.json'))];
  const mismatches = tested.flatMap(([name, wanted]) =>
    [...new Set(places.map((place) => versionOf(name, place)))]
      .filter((found) => found !== undefined && found !== wanted)
      .map((found) => `${name} is ${found}, and Steadyhand was tested with ${wanted}.`),
  );
  if (mismatches.length === 0) return `Temporal's SDK is ${tested[0]?.[1]}, as tested.`;
  throw new Error(
    `${mismatches.join(' ')} Run: npm install --save-exact ${tested.map((one) => one.join('@')).join(' ')}`,
  );
}
