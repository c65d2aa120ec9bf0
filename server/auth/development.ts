import type { User } from '../../contract/user.ts';
import { isLoopback, type SignIn } from './sign-in.ts';

const FORWARDING = ['forwarded', 'x-forwarded-for', 'x-forwarded-host', 'x-real-ip'];

/**
 * Made-up people with no password, for `steadyhand dev` alone: the package does not export this. Nothing is kept in a
 * cookie, so other sites have nothing to ride on. `roles` gives the most approvers that any rule needs of each role, and
 * `central` the same for the roles of each tenant that rules name.
 */
export function developmentSignIn(
  roles: ReadonlyMap<string, number>,
  customer = 'dev-customer',
  central: ReadonlyMap<string, ReadonlyMap<string, number>> = new Map(),
): SignIn {
  const approvers = [[undefined, roles] as const, ...central].flatMap(([tenant, held]) =>
    [...held].flatMap(([role, count]) =>
      Array.from({ length: Math.max(2, count) }, (_, index) => ({
        user: { id: `dev-${tenant ? `${tenant}-` : ''}${role}-${index + 1}`, tenant, roles: [role] },
        description: `Approves for ${role}`,
      })),
    ),
  );
  const people: { user: User; description: string }[] = [
    { user: { id: customer }, description: 'Chats and confirms' },
    ...approvers,
    { user: { id: 'dev-operator', roles: ['operator'] }, description: 'Settles unknown writes and pauses tools' },
  ];
  const tokenOf = ({ id }: User) => encodeURIComponent(id);
  return {
    offer: {
      kind: 'development',
      people: people.map(({ user, description }) => ({ id: user.id, description, token: tokenOf(user) })),
    },
    async authenticate({ url, headers }) {
      // Listening on loopback does not keep out a tunnel, or a site that points its own name at 127.0.0.1.
      if (!isLoopback(new URL(url)) || FORWARDING.some((name) => headers.has(name))) return null;
      const token = /^bearer +(\S+)$/i.exec(headers.get('authorization') ?? '')?.[1];
      return people.find(({ user }) => tokenOf(user) === token)?.user ?? null;
    },
  };
}
