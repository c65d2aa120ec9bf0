import type { ComponentChildren } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { Link } from '../../location.tsx';

const TYPING_PAUSE_MS = 250;

interface Props {
  views?: { label: string; href: string; isCurrent: boolean }[];
  onSearch(words: string): void;
  /** Filters. */
  children?: ComponentChildren;
}

/** The choice of view, the search box and the filters. The words stay out of the URL, as they can name a customer. */
export function Finder({ views = [], onSearch, children }: Props) {
  const [typed, setTyped] = useState('');
  useEffect(() => {
    const timer = setTimeout(() => onSearch(typed.trim()), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  return (
    <div class="finder">
      {views.length > 1 && (
        <nav class="tabs" aria-label="View">
          {views.map(({ label, href, isCurrent }) => (
            <Link key={href} href={href} current={isCurrent}>
              {label}
            </Link>
          ))}
        </nav>
      )}
      <div class="filters">
        <input
          type="search"
          aria-label="Search"
          placeholder="Search"
          maxLength={200}
          value={typed}
          onInput={(event) => setTyped(event.currentTarget.value)}
        />
        {children}
      </div>
    </div>
  );
}

interface ChoiceProps {
  label: string;
  value: string;
  options: (readonly [value: string, text: string])[];
  onChoose(value: string): void;
}

export const Choice = ({ label, value, options, onChoose }: ChoiceProps) => (
  <select aria-label={label} value={value} onChange={(event) => onChoose(event.currentTarget.value)}>
    {options.map(([option, text]) => (
      <option key={option} value={option}>
        {text}
      </option>
    ))}
  </select>
);
