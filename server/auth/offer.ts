export interface DevelopmentPerson {
  id: string;
  description: string;
  token: string;
}

/** What a page offers someone who is not signed in. `external` leaves it to a proxy or the host application. */
export type SignInOffer =
  { kind: 'external' } | { kind: 'oidc' } | { kind: 'development'; people: DevelopmentPerson[] };
