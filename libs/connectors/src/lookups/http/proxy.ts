import { BlockList, isIP } from 'node:net';
import { httpUrl, invalidRequest } from './request.ts';

/** To a proxy these would mean its own machine. */
const loopback = 'localhost,127.0.0.0/8,::1,0.0.0.0';

/** The proxy that the environment names for a URL, if any. Throws if that is not an HTTP proxy's URL. */
export function proxyFor(url: URL, env: NodeJS.ProcessEnv = process.env): URL | undefined {
  const nameOf = (lower: string): string => (env[lower] ? lower : lower.toUpperCase());
  const name = nameOf(url.protocol === 'https:' ? 'https_proxy' : 'http_proxy');
  const value = env[name]?.trim();
  if (!value) return undefined;
  const exceptions = `${loopback},${env[nameOf('no_proxy')] ?? ''}`.toLowerCase().match(/[^,\s]+/g);
  if (exceptions?.some((entry) => covers(entry, url))) return undefined;
  const proxy = httpUrl(value.includes('://') ? value : `http://${value}`);
  if (proxy && !/%(?![\da-f]{2})/i.test(value)) return proxy;
  throw invalidRequest(
    `${name} is not like http://user:password@host:3128. Correct it, or add ${url.hostname} to NO_PROXY.`,
  );
}

/** Whether an entry of NO_PROXY covers a URL. undici's own matching knows no ranges, which clusters rely on. */
function covers(entry: string, url: URL): boolean {
  if (entry === '*') return true;
  const [, pattern = entry, port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  if (port && port !== (url.port || (url.protocol === 'https:' ? '443' : '80'))) return false;
  const host = url.hostname.replace(/[[\]]|\.$/g, '');
  const [name = '', bits] = pattern.replace(/[[\]]|^\*?\./g, '').split('/');
  const version = isIP(name);
  if (version === 0) return host === name || host.endsWith(`.${name}`);

  const [family, allBits] = version === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  if (isIP(host) !== version || !/^\d+$/.test(bits ?? '0')) return false;
  const range = new BlockList();
  range.addSubnet(name, Math.min(Number(bits ?? allBits), allBits), family);
  return range.check(host, family);
}
