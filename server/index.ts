export { createServer } from './app.ts';
export { type CodecServerOptions, createCodecServer } from './codec.ts';
export type { FrontEndEvent } from './front-end-view.ts';
export { type JwtOptions, jwtAuthentication } from './jwt.ts';
export type { Authenticate, ServerOptions } from './options.ts';
