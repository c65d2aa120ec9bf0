import type { DecidedApproval } from '../../../../contract/call-trail.ts';
import { isRecord } from '../../../../contract/content.ts';
import { Exact } from '../../text.tsx';

export interface Change {
  path: string;
  before: unknown;
  after: unknown;
}

const own = (fields: Record<string, unknown>, name: string) => (Object.hasOwn(fields, name) ? fields[name] : undefined);

/** A list counts as one value, as its items have no names to match them by. */
export function changesOf(before: unknown, after: unknown, path = ''): Change[] {
  if (!isRecord(before) || !isRecord(after))
    return JSON.stringify(before) === JSON.stringify(after) ? [] : [{ path: path || 'input', before, after }];
  return [...new Set([...Object.keys(before), ...Object.keys(after)])].flatMap((name) =>
    changesOf(own(before, name), own(after, name), path ? `${path}.${name}` : name),
  );
}

/** The decision that last changed an approval's arguments. A secret's change shows only in there being a preview. */
export const editOf = ({ decisions, input, outcome }: DecidedApproval) =>
  decisions.findLast(
    (one) =>
      one.verdict === 'approve' &&
      one.input !== undefined &&
      (one.preview !== undefined ||
        changesOf(input, one.input).length > 0 ||
        (outcome === 'replaced' && one === decisions.at(-1))),
  );

export const valueText = (value: unknown): string => (value === undefined ? '(none)' : JSON.stringify(value, null, 2));

export const Changes = ({ changes }: { changes: Change[] }) =>
  changes.length === 0 ? null : (
    <table class="changes">
      <thead>
        <tr>
          <th scope="col">Changed</th>
          <th scope="col">Before</th>
          <th scope="col">After</th>
        </tr>
      </thead>
      <tbody>
        {changes.map(({ path, before, after }) => (
          <tr key={path}>
            <th scope="row">
              <Exact text={path} />
            </th>
            <td>
              <del>
                <Exact text={valueText(before)} />
              </del>
            </td>
            <td>
              <ins>
                <Exact text={valueText(after)} />
              </ins>
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
