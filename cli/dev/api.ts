import { connect } from '../../client/connect.ts';
import type { Need } from '../../contract/approvals.ts';
import type { Tool } from '../../definitions/tool.ts';
import { createServer } from '../../server/app.ts';
import { developmentSignIn } from '../../server/auth/development.ts';
import type { TemporalOptions } from '../../temporal/settings.ts';
import { type Listening, listen, localOnly } from '../listen.ts';
import { type LoadedConfig, loadTools } from '../load-config.ts';

interface DevApiOptions {
  temporal: TemporalOptions & { namespace: string };
  uiUrl?: string;
  /** The id of the development sign-in's customer. */
  user?: string;
}

const needsOf = ({ rules, afterUntrusted, spends }: Tool): Need[] => [
  ...rules.map(({ need }) => need),
  ...(typeof afterUntrusted === 'object' ? [afterUntrusted.need] : []),
  ...spends.flatMap(({ budget }) => budget.over ?? []),
];

/** Each role that a rule names for this tenant, or for none, with the most approvers that any rule needs of it. */
function approverRoles(tools: Tool[], tenant?: string): Map<string, number> {
  const roles = new Map<string, number>();
  for (const need of tools.flatMap(needsOf)) {
    if (need !== 'user' && (need.tenant ?? undefined) === tenant)
      roles.set(need.role, Math.max(need.count, roles.get(need.role) ?? 0));
  }
  return roles;
}

/** The HTTP API of `steadyhand dev`, for this machine alone. It takes any free port, behind the relay. */
export async function startDevApi(loaded: LoadedConfig, { temporal, uiUrl, user }: DevApiOptions): Promise<Listening> {
  const client = await connect({ temporal, record: loaded.config.record });
  try {
    const tools = await loadTools(loaded);
    const tenants = tools.flatMap(needsOf).flatMap((need) => (need !== 'user' && need.tenant) || []);
    const central = new Map(tenants.map((tenant) => [tenant, approverRoles(tools, tenant)]));
    const app = createServer({
      client,
      agents: loaded.config.agents,
      authenticate: loaded.authenticate,
      messageContext: loaded.messageContext,
      branding: loaded.branding,
      signIn: developmentSignIn(approverRoles(tools), user, central),
      // `localOnly` has by then refused every page that is not on localhost.
      cors: { origins: ['*'] },
      temporalUiUrl: uiUrl && `${uiUrl}/namespaces/${encodeURIComponent(temporal.namespace)}/workflows/`,
    });
    const { url, close } = await listen(localOnly(app.fetch), { host: '127.0.0.1', port: 0, flag: '--http-port' });
    // Closing the client first ends the event streams.
    return { url, close: () => client.close().then(close) };
  } catch (error) {
    await client.close();
    throw error;
  }
}
