import { useEffect, useState } from 'preact/hooks';
import { Link } from '../location.tsx';

const TYPING_PAUSE_MS = 250;

interface Props {
  /** The links to the two views. */
  waiting: string;
  history: string;
  inHistory: boolean;
  onSearch(words: string): void;
}

/** The search box and the choice of view. The words stay out of the URL, as they can name a customer. */
export function Finder({ waiting, history, inHistory, onSearch }: Props) {
  const [typed, setTyped] = useState('');
  useEffect(() => {
    const timer = setTimeout(() => onSearch(typed.trim()), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  return (
    <div class="finder">
      <input
        type="search"
        aria-label="Search"
        placeholder="Search"
        maxLength={200}
        value={typed}
        onInput={(event) => setTyped(event.currentTarget.value)}
      />
      <nav class="tabs" aria-label="View">
        <Link href={waiting} current={!inHistory}>
          Waiting
        </Link>
        <Link href={history} current={inHistory}>
          History
        </Link>
      </nav>
    </div>
  );
}
