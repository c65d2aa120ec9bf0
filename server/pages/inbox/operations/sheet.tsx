import type { ComponentChildren } from 'preact';

/** An operator's view that has no list beside it. */
export const Sheet = ({ title, lead, children }: { title: string; lead: string; children: ComponentChildren }) => (
  <section class="sheet" aria-label={title}>
    <div>
      <header>
        <h1>{title}</h1>
        <p class="muted">{lead}</p>
      </header>
      {children}
    </div>
  </section>
);

interface LineProps {
  label: string;
  value: string;
  placeholder?: string;
  suggestions?: string[];
  onInput(value: string): void;
}

export const LineField = ({ label, value, placeholder, suggestions, onInput }: LineProps) => (
  <div>
    <label>
      {label}
      <input
        type="text"
        value={value}
        placeholder={placeholder}
        maxLength={200}
        list={suggestions && `${label}-names`}
        autocapitalize="off"
        spellcheck={false}
        onInput={(event) => onInput(event.currentTarget.value)}
      />
    </label>
    {suggestions && (
      <datalist id={`${label}-names`}>
        {[...new Set(suggestions)].map((one) => (
          <option key={one} value={one} />
        ))}
      </datalist>
    )}
  </div>
);
