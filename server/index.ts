export { createServer } from './app.ts';
export { type CodecServerOptions, createCodecServer } from './codec.ts';
export type { FrontEndEvent } from './front-end-view.ts';
export { type JwtOptions, jwtAuthentication } from './jwt.ts';
export type { Authenticate, ServerOptions } from './options.ts';
export type { SignIn } from './sign-in.ts';
export { oidcSignIn } from './sign-in-oidc.ts';
export type { OidcSignInOptions } from './sign-in-settings.ts';
