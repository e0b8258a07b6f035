export { Dispatcher } from './dispatcher.ts';
export { Executor } from './executor.ts';
export { JobReceiver, type Service } from './job-receiver.ts';
export { JobSender } from './job-sender.ts';
export { receiving, type Wire } from './peer-watch.ts';
