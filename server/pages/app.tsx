import { render } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { SignInOffer } from '../auth/offer.ts';
import { get, hasStatus, type Me, post, restoreDevelopmentToken, session, setDevelopmentToken } from './api.ts';
import { product, setLabels } from './branding.ts';
import { Chat } from './chat/chat.tsx';
import { Inbox } from './inbox/inbox.tsx';
import { usePolling } from './polling.ts';
import { SignInScreen, signInUrl } from './sign-in-screen.tsx';
import { Failed, Loading } from './states.tsx';
import { Reported, useSubmission } from './submission.tsx';
import { Exact } from './text.tsx';

function useSessionState() {
  const [state, setState] = useState(session.state);
  useEffect(() => {
    const update = () => setState(session.state);
    update();
    session.addEventListener('change', update);
    return () => session.removeEventListener('change', update);
  }, []);
  return state;
}

/** The sign-in opens in another tab, so that this one keeps whatever is half typed. */
const SessionEnded = ({ offer }: { offer: SignInOffer }) => (
  <p class="toast" role="alert">
    Your session has ended.{' '}
    <a href={offer.kind === 'oidc' ? signInUrl() : location.href} target="_blank" rel="noreferrer">
      Sign in again in a new tab
    </a>
    , then carry on here.
  </p>
);

/** One user's conversation means nothing to the next, but the next approver may want the same approval. */
const startAfresh = () =>
  location.assign(location.pathname + (new URLSearchParams(location.search).has('approval') ? location.search : ''));

const OtherUser = () => (
  <main class="gate">
    <div role="alert">
      <h1>Someone else is now signed in</h1>
      <p>This page was another person’s. Nothing has been sent from it since the account changed.</p>
    </div>
    <button type="button" class="primary" onClick={startAfresh}>
      Continue
    </button>
  </main>
);

/** Tells this server's other tabs of a sign-out. */
const signOuts = new BroadcastChannel(`steadyhand:sign-out:${new URL('.', location.href).pathname}`);
signOuts.addEventListener('message', startAfresh);

function Account({ me, offer }: { me: Me; offer: SignInOffer }) {
  const { report, submit } = useSubmission();
  const signOut = () =>
    submit({}, async () => {
      if (offer.kind === 'development') setDevelopmentToken(null);
      else await post('sign-out').then(() => signOuts.postMessage(null));
      startAfresh();
      return undefined;
    });
  return (
    <div class="account">
      <span class="one-line" title={me.user.roles?.join(', ')}>
        <Exact text={me.user.id} />
      </span>
      {offer.kind !== 'external' && (
        <button type="button" class="quiet" onClick={signOut}>
          {offer.kind === 'development' ? 'Switch' : 'Sign out'}
        </button>
      )}
      {report && (
        <div class="toast">
          <Reported report={report} />
        </div>
      )}
    </div>
  );
}

function App({ page, offer }: { page: string; offer: SignInOffer }) {
  const [me, setMe] = useState<Me | undefined>(undefined);
  const { error, refresh } = usePolling({
    key: page,
    everyMs: 60_000,
    load: () => get<Me>('v1/me'),
    use(found) {
      session.user = found.user;
      setMe(found);
    },
  });

  const state = useSessionState();
  if (me) setLabels(me);
  // A customer has no use for the inbox: they confirm in the chat.
  const isForCustomer = page === 'chat' && offer.kind !== 'development' && !me?.user.roles?.length;

  function content() {
    if (state === 'other_user') return <OtherUser />;
    if (me) return page === 'chat' ? <Chat me={me} isDevelopment={offer.kind === 'development'} /> : <Inbox me={me} />;
    if (hasStatus(error, 401)) return <SignInScreen offer={offer} onSignedIn={refresh} />;
    return <main>{error ? <Failed error={error} retry={refresh} /> : <Loading />}</main>;
  }

  return (
    <>
      <header class="top">
        {offer.kind === 'development' && <p class="development">Development sign-ins: anyone here can be anyone</p>}
        <span class="brand">
          <img src="assets/icon.svg" alt="" width={24} height={24} />
          <span>{product.name}</span>
        </span>
        <nav aria-label="Pages" hidden={isForCustomer}>
          <a href="inbox" aria-current={page === 'inbox' ? 'page' : undefined}>
            Inbox
          </a>
          {me?.agents.length !== 0 && (
            <a href="chat" aria-current={page === 'chat' ? 'page' : undefined}>
              Chat
            </a>
          )}
        </nav>
        {me && state !== 'other_user' && <Account me={me} offer={offer} />}
      </header>
      {content()}
      {me && state === 'ended' && <SessionEnded offer={offer} />}
    </>
  );
}

const root = document.getElementById('app') as HTMLElement;
const offer: SignInOffer = JSON.parse(root.dataset.signIn as string);
if (offer.kind === 'development') restoreDevelopmentToken();
render(<App page={root.dataset.page as string} offer={offer} />, root);
