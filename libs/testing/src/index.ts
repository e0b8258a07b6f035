export type { Fault } from '@spillway/protocol';
