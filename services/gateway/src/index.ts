export { checkListening, type Listening } from './guards/access.ts';
export { serveGateway, type Gateway, type GatewayOptions } from './gateway.ts';
export { serveProbes, type Probed } from './probes.ts';
export type { Limits } from './guards/traffic.ts';
