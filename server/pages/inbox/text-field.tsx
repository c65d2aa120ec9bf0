import type { Ref } from 'preact';

interface Props {
  label: string;
  hint: string;
  value: string;
  onInput(value: string): void;
  field?: Ref<HTMLTextAreaElement>;
}

/** For a reason or a note. */
export const TextField = ({ label, hint, value, onInput, field }: Props) => (
  <label>
    <span>
      {label} <span class="muted">({hint})</span>
    </span>
    <textarea
      maxLength={2000}
      rows={2}
      ref={field}
      value={value}
      onInput={(event) => onInput(event.currentTarget.value)}
    />
  </label>
);
