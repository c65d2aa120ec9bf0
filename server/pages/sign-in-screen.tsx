import type { SignInOffer } from '../auth/offer.ts';
import { setDevelopmentToken } from './api.ts';

/** The server sends the browser back to this very page, so a link to an approval survives the sign-in. */
export const signInUrl = (): string =>
  `sign-in?${new URLSearchParams({ next: location.pathname.split('/').at(-1) + location.search })}`;

export function SignInScreen({ offer, onSignedIn }: { offer: SignInOffer; onSignedIn(): void }) {
  if (offer.kind === 'development') {
    return (
      <main class="gate">
        <h1>Development sign-in</h1>
        <p class="report warn">
          These accounts are made up and have no password. They exist only in <code>steadyhand dev</code>, on this
          machine.
        </p>
        <ul class="people">
          {offer.people.map(({ id, description, token }) => (
            <li key={id}>
              <button
                type="button"
                class="person"
                onClick={() => {
                  setDevelopmentToken(token);
                  onSignedIn();
                }}
              >
                <strong>{id}</strong> <span class="muted">{description}</span>
              </button>
            </li>
          ))}
        </ul>
      </main>
    );
  }
  return (
    <main class="gate">
      <h1>You are not signed in</h1>
      {offer.kind === 'oidc' ? (
        <>
          <p>Use your organisation’s account. You will come back to this page.</p>
          <a class="button primary" href={signInUrl()}>
            Sign in
          </a>
        </>
      ) : (
        <>
          <p>Open this page through your organisation’s sign-in. If you did, the server was not told who you are.</p>
          <button type="button" onClick={() => location.reload()}>
            Reload
          </button>
        </>
      )}
    </main>
  );
}
