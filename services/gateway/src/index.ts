export { checkListening, type Listening } from './access.ts';
export { serveGateway, type Gateway, type GatewayOptions } from './gateway.ts';
export { serveProbes, type Probed } from './probes.ts';
export type { Limits } from './traffic.ts';
