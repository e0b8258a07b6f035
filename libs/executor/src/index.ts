export { Dispatcher } from './dispatcher.ts';
export { Executor } from './executor.ts';
export { IsolateThread } from './isolate-thread.ts';
export type { Isolation } from './isolates.ts';
export { JobReceiver, type Service } from './job-receiver.ts';
export { JobSender } from './job-sender.ts';
export { receiving, type Wire } from './peer-watch.ts';
