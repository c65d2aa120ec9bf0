import { type Command, Option } from 'commander';
import type { Agent } from '../../definitions/agent.ts';
import type { Authenticate } from '../../server/options.ts';
import { usageError } from '../failure.ts';
import { loadConfig } from '../load-config.ts';
import { type GlobalOptions, oneOf, port, wholeNumber, word, words } from '../options.ts';
import { print, printJsonLine } from '../output.ts';
import { type SignInFlags, signInOf } from '../sign-in-flags.ts';
import { stopRequested } from '../stop-signal.ts';
import { withClient } from '../with-client.ts';

interface Options extends GlobalOptions, SignInFlags {
  pages?: boolean;
  host: string;
  port: number;
  agent?: string[];
  jwtIssuer?: string;
  jwtAudience?: string;
  jwtAudienceClaim?: string;
  jwksUrl?: string;
  rolesClaim?: string;
  tenantClaim?: string;
  corsOrigin?: string[];
  forwardToken?: boolean;
  operatorRole?: string;
  temporalUiUrl?: string;
  requestsPerMinute?: number;
  codecRole?: string;
}

export const HTTP_PORT = 8787;

const setting = (flags: string, variable: string, description: string): Option =>
  new Option(flags, description).env(`STEADYHAND_${variable}`).argParser(word);

export function addServe(program: Command): void {
  program
    .command('serve')
    .description('serve the HTTP API for front ends')
    .option('--host <address>', 'where to listen; 0.0.0.0 in a container', word, '127.0.0.1')
    .addOption(new Option('--port <port>', '0 takes any free one').env('PORT').argParser(port).default(HTTP_PORT))
    .option('--agent <names>', 'the agents that front ends may talk to (default: those that the config lists)', words)
    .addOption(setting('--jwt-issuer <iss>', 'JWT_ISSUER', "the tokens' issuer"))
    .addOption(setting('--jwt-audience <aud>', 'JWT_AUDIENCE', "the tokens' audience"))
    .addOption(setting('--jwt-audience-claim <name>', 'JWT_AUDIENCE_CLAIM', 'default: aud; client_id for Cognito'))
    .addOption(setting('--jwks-url <url>', 'JWKS_URL', "the issuer's keys; or set STEADYHAND_JWT_SECRET"))
    .addOption(
      setting('--id-claim <name>', 'JWT_ID_CLAIM', "the claim with the user's id (default: sub; oid for Entra)"),
    )
    .addOption(setting('--roles-claim <name>', 'JWT_ROLES_CLAIM', "the claim with the user's roles (default: roles)"))
    .addOption(setting('--tenant-claim <name>', 'JWT_TENANT_CLAIM', "the claim with the user's tenant, then required"))
    .option('--pages', 'serve the inbox and the chat page; --oidc-issuer does too')
    .addOption(setting('--oidc-issuer <url>', 'OIDC_ISSUER', 'sign people in to the pages with this OpenID provider'))
    .addOption(setting('--oidc-client-id <id>', 'OIDC_CLIENT_ID', 'its secret is STEADYHAND_OIDC_CLIENT_SECRET'))
    .addOption(setting('--oidc-scope <scopes>', 'OIDC_SCOPE', 'scopes to ask for besides openid'))
    .option('--oidc-client-auth <method>', 'how the secret is sent: basic (default) or post', oneOf('basic', 'post'))
    .addOption(setting('--public-url <url>', 'PUBLIC_URL', 'where browsers reach this server, for the sign-in'))
    .option('--cors-origin <origins>', 'other sites whose pages may call it', words)
    .option('--forward-token', "seal the caller's bearer token into the conversation, for tools")
    .option('--operator-role <role>', 'who may settle unknown writes (default: operator)', word)
    .option('--temporal-ui-url <url>', "a link to a workflow, up to the workflow's id", word)
    .option('--requests-per-minute <count>', 'for each user (default: 600)', wholeNumber(1, 1_000_000))
    .option('--codec-role <role>', 'serve the codec endpoint at /codec, to holders of this role', word)
    .action((_options, command: Command) => serve(command.optsWithGlobals()));
}

async function authenticationOf(options: Options, exported: Authenticate | undefined): Promise<Authenticate> {
  const { jwtIssuer: issuer = '', jwtAudience: audience = '', jwksUrl, rolesClaim, tenantClaim } = options;
  const { jwtAudienceClaim: audienceClaim, idClaim } = options;
  // A flag would show the secret to everyone who can list processes.
  const secret = process.env.STEADYHAND_JWT_SECRET?.trim();
  const claims = options.oidcIssuer ? [] : [idClaim, rolesClaim, tenantClaim];
  const usesJwt = [issuer, audience, audienceClaim, jwksUrl, secret, ...claims].some(Boolean);
  if (exported && usesJwt) throw usageError('The config exports authenticate, and JWT settings are given. Remove one.');
  if (exported) return exported;
  // Everyone comes through the pages' sign-in.
  if (options.oidcIssuer && !usesJwt && !options.codecRole) return () => null;
  if (!issuer || !audience || !jwksUrl === !secret) {
    throw usageError(
      '`serve` needs authentication. Give --jwt-issuer, --jwt-audience and either --jwks-url or STEADYHAND_JWT_SECRET, or --oidc-issuer for the pages alone, or export an `authenticate` function from the config.',
    );
  }
  const { jwtAuthentication } = await import('../../server/auth/jwt.ts');
  return jwtAuthentication({ issuer, audience, audienceClaim, jwksUrl, secret, idClaim, rolesClaim, tenantClaim });
}

function findAgent(agents: readonly Agent[], name: string): Agent {
  const agent = agents.find((one) => one.name === name);
  if (agent) return agent;
  throw usageError(`The config has no agent "${name}". Choose from: ${agents.map((one) => one.name).join(', ')}.`);
}

async function serve(options: Options): Promise<void> {
  const { corsOrigin, forwardToken, operatorRole, temporalUiUrl, requestsPerMinute } = options;
  const stop = stopRequested();
  const loaded = await loadConfig(options);
  const signIn = await signInOf(options);
  const authenticate = await authenticationOf(options, loaded.authenticate);
  const agents = options.agent?.map((name) => findAgent(loaded.config.agents, name)) ?? loaded.config.agents;
  const { resolveSettings } = await import('../../temporal/settings.ts');
  if (forwardToken && resolveSettings({}).tokenKeys.ids.length === 0) {
    throw usageError('--forward-token seals tokens with a key. Set STEADYHAND_TOKEN_KEYS, as on the workers.');
  }
  const [{ createServer, createCodecServer }, { listen }] = await Promise.all([
    import('../../server/index.ts'),
    import('../listen.ts'),
  ]);
  await withClient({ ...options, record: loaded.config.record }, async (client) => {
    const app = createServer({
      client,
      agents,
      authenticate,
      messageContext: loaded.messageContext,
      branding: loaded.branding,
      pages: options.pages,
      signIn,
      cors: corsOrigin && { origins: corsOrigin },
      forwardToken,
      operatorRole,
      temporalUiUrl,
      limits: { requestsPerMinute },
    });
    if (options.codecRole) {
      const origins = temporalUiUrl ? [temporalUiUrl] : [];
      app.mount('/codec', createCodecServer({ authenticate, role: options.codecRole, origins }).fetch);
    }
    const { url, close } = await listen(app.fetch, { host: options.host, port: options.port, flag: '--port' });
    const names = agents.map(({ name }) => name);
    if (options.json) printJsonLine({ status: 'ready', url, agents: names });
    else print(`Serving ${names.join(', ')} at ${url}. The routes are described at ${url}/openapi.json.`);
    await stop;
    await close();
  });
}
