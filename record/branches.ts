// What the record keeps of a branch that a workflow reset abandoned. A reset undoes nothing outside Temporal.
import { type ItemMaps, type ItemName, type Items, madeAChange, noItems } from './projection.ts';

/** How something ends that its branch left open. */
const ENDINGS: { [Name in ItemName]?: (item: Items[Name]) => Partial<Items[Name]> } = {
  calls: ({ outcome, effect = 'read' }) => ({ outcome: outcome ?? (effect === 'read' ? 'not_run' : 'unknown') }),
  approvals: ({ outcome }) => ({ outcome: outcome === 'pending' ? 'withdrawn' : outcome }),
};

/** What really happened, whatever another branch makes of the same call or decision. */
const IS_FACT: { [Name in ItemName]?: (item: Items[Name]) => boolean } = {
  calls: madeAChange,
  decisions: ({ status }) => status === 'recorded',
};

function join<Name extends ItemName>(name: Name, own: Items[Name] | undefined, other: Items[Name]): Items[Name] {
  const isFact = (item: Items[Name]) => IS_FACT[name]?.(item) ?? false;
  const abandoned = { ...other, ...ENDINGS[name]?.(other), abandoned: true };
  if (!own) return abandoned;
  if (isFact(own)) return own;
  if (own.abandoned) return abandoned;
  if (!isFact(other)) return own;
  // The call is on both branches. The decision counted only on the abandoned one.
  return name === 'calls' ? { ...other, abandoned: undefined } : abandoned;
}

/** The items of the conversation's own branch, and those that only an abandoned one has or knows better. */
export function joinBranches(own: ItemMaps, abandoned: ItemMaps): ItemMaps {
  const joined = noItems();
  for (const name of Object.keys(joined) as ItemName[]) {
    const items = new Map<string, Items[ItemName]>(own[name]);
    for (const [key, item] of abandoned[name]) items.set(key, join(name, items.get(key), item));
    Object.assign(joined, { [name]: items });
  }
  return joined;
}

/** What stays of items that may have come from a workflow task which Temporal never stored. */
export function withoutUnstored(items: ItemMaps): ItemMaps {
  const kept = noItems();
  for (const name of Object.keys(kept) as ItemName[]) {
    const stays = ([, item]: [string, Items[ItemName]]) =>
      item.abandoned || (name === 'calls' && madeAChange(item as Items['calls']));
    Object.assign(kept, { [name]: new Map<string, Items[ItemName]>([...items[name]].filter(stays)) });
  }
  return kept;
}
