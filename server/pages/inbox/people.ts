import type { Approver } from '../../../contract/user.ts';

/** Central staff serve many tenants, whose people can have the same id. */
export const nameOf = ({ id, tenant }: Approver, reader: Approver): string =>
  tenant === reader.tenant || tenant === undefined ? id : `${id} (${tenant})`;
