export type { ConnectionOptions as NatsOptions } from 'nats';
export { natsOptionsFrom, type NatsFiles } from './connection/credentials.ts';
export { openNatsEngine } from './engine.ts';
export type { NatsEngineOptions } from './settings.ts';
