import { isIP, type Socket } from 'node:net';
import { checkServerIdentity, type ConnectionOptions, type PeerCertificate } from 'node:tls';
import { addressOf, type ParsedConnection } from './urls.ts';

/**
 * The TLS options, with a check of each certificate against the host that was dialled. Left alone, nats 2.29 has Node
 * check an IP address against "localhost".
 *
 * A server that the cluster announced is known only by its address, so it may also show a certificate for one of the
 * names in `servers`. `dialling` gives the server being tried, as `host:port`, or nothing during the first connection.
 */
export function tlsFor(
  { tls, servers }: ParsedConnection,
  dialling: () => string | undefined,
): ParsedConnection['tls'] {
  const given = tls as ConnectionOptions | null | undefined;
  if (!given || given.servername) return tls;
  const check = given.checkServerIdentity ?? checkServerIdentity;
  const listed = servers.map((server) => addressOf(server).host);
  const names = listed.filter((host) => !isIP(host));

  // Node calls this on the options of the handshake.
  function checkDialledHost(
    this: ConnectionOptions,
    _assumed: string,
    certificate: PeerCertificate,
  ): Error | undefined {
    const server = dialling();
    const host = server
      ? addressOf(server).host
      : this.servername || this.host || ((this.socket as Socket).remoteAddress ?? '');
    const isVouchedFor = !listed.includes(host) && names.some((name) => !check(name, certificate));
    return isVouchedFor ? undefined : check(host, certificate);
  }
  return { ...tls, checkServerIdentity: checkDialledHost } as ParsedConnection['tls'];
}
