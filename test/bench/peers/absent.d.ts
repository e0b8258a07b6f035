/* eslint-disable @typescript-eslint/no-explicit-any */
// Lets the root's type check pass where this package is not installed. A pattern applies only to an import that does
// not resolve, so the real types are checked wherever they are present.

declare module 'bullmq*' {
  export const FlowProducer: any, Queue: any, QueueEvents: any, Worker: any;
  export type FlowJob = any;
  export type Job = any;
}

declare module 'ioredis*';

declare module 'moleculer*' {
  export const ServiceBroker: any;
  export type Context<_Params> = any;
}

declare module '@restatedev/*' {
  export const createEndpointHandler: any, RestatePromise: any, service: any;
  export type Context = any;
}
