export { createServer } from './app.ts';
export { type JwtOptions, jwtAuthentication } from './auth/jwt.ts';
export { oidcSignIn } from './auth/oidc.ts';
export type { OidcSignInOptions } from './auth/oidc-settings.ts';
export type { SignIn } from './auth/sign-in.ts';
export type { Branding } from './branding.ts';
export { type CodecServerOptions, createCodecServer } from './codec.ts';
export type { Authenticate, ServerOptions } from './options.ts';
export type { FrontEndEvent } from './streaming/front-end-view.ts';
