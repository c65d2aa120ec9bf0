import type { Branding } from '../branding.ts';
import { titleOf } from './text.tsx';

/** What the page is told before anyone has signed in. */
export const product: { name: string; greeting?: string; fileBytes: number } = JSON.parse(
  document.getElementById('app')?.dataset.product as string,
);

export type Labels = Pick<Branding, 'toolLabels' | 'roleLabels'>;

let labels: Labels = {};

export function setLabels(given: Labels): void {
  labels = given;
}

/** The model chooses a call's name, which could be `constructor`. */
const labelIn = (all: Record<string, string> = {}, name: string) => (Object.hasOwn(all, name) ? all[name] : undefined);

export const toolLabel = (tool: string): string => labelIn(labels.toolLabels, tool) ?? titleOf(tool);

export const roleLabel = (role: string): string => labelIn(labels.roleLabels, role) ?? 'our team';
