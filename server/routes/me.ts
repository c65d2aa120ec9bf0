import { route } from '../http/route.ts';
import { me } from '../http/schemas.ts';
import { isOperator } from './operators/role.ts';

export const meRoute = route({
  method: 'get',
  path: '/v1/me',
  name: 'getMe',
  summary: 'Who the caller is, and what they may use',
  responses: { 200: me },
  handle(caller) {
    const { user, agents, temporalUiUrl, record, branding = {}, context } = caller;
    // Other fields of the user are the application's, for its tools.
    const { id, tenant, roles } = user;
    const operator = isOperator(caller);
    const features = { temporalUiUrl, hasRecord: record && true };
    const { toolLabels, roleLabels } = branding;
    return context.json({
      user: { id, tenant, roles },
      agents: [...agents.keys()],
      operator,
      ...features,
      toolLabels,
      roleLabels,
    });
  },
});
