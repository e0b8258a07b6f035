import { UsageError } from '@spillway/base';
import type { ConnectionOptions } from 'nats';

export interface ParsedConnection extends ConnectionOptions {
  /** Each as `host:port`, and so safe to show. */
  servers: string[];
}

/** Moves credentials and `tls://` out of the URLs, where the client ignores them. Errors never quote a URL. */
export function parseConnection(connection: string | ConnectionOptions): ParsedConnection {
  const { port = 4222, servers, ...given } = typeof connection === 'string' ? { servers: connection } : connection;
  const listed = [servers ?? []].flat().flatMap(splitList);
  const urls = (listed.length > 0 ? listed : [`127.0.0.1:${port}`]).map(parseUrl);
  const options: ParsedConnection = { ...given, servers: urls.map((url) => `${url.hostname}:${url.port || 4222}`) };

  if (urls.some((url) => url.protocol === 'tls:')) options.tls ??= {};
  const login = urls.find((url) => url.username !== '');
  if (login?.password) {
    options.user ??= unescaped(login.username);
    options.pass ??= unescaped(login.password);
  } else if (login) {
    options.token ??= unescaped(login.username);
  }
  return options;
}

/** Takes `host:port` apart. An IPv6 address loses its brackets. */
export function addressOf(server: string): { readonly host: string; readonly port: number } {
  const { hostname, port } = new URL(`nats://${server}`);
  return { host: hostname.replace(/^\[|\]$/g, '').toLowerCase(), port: Number(port) };
}

function splitList(list: string): string[] {
  const urls = list.split(',');
  // A comma inside credentials would have their first half taken for a host, and shown in errors.
  const isCut = urls.some((url, index) => index > 0 && url.includes('@') && !url.includes('://'));
  if (isCut && !urls.every((url) => url.includes('@'))) throw invalidUrl();
  return urls;
}

function parseUrl(text: string): URL {
  const full = text.includes('://') ? text.trim() : `nats://${text.trim()}`;
  const url = URL.canParse(full) ? new URL(full) : undefined;
  const isBare = url && url.hostname !== '' && url.pathname.length <= 1 && url.search === '' && url.hash === '';
  if (isBare && (url.protocol === 'nats:' || url.protocol === 'tls:')) return url;
  throw invalidUrl();
}

function invalidUrl(): UsageError {
  return new UsageError(
    'NATS: the server URL is not valid. Write nats://host:4222 or tls://user:password@host:4222, ' +
      'and percent-encode any of , / ? # in a password.',
  );
}

function unescaped(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
