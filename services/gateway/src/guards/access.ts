import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { BlockList, isIP } from 'node:net';
import { hostname } from 'node:os';
import { UsageError } from '@spillway/base';
import { HttpError } from '../errors/errors.ts';

export interface Listening {
  /** 0 takes any that is free. */
  readonly port: number;
  /** Default 127.0.0.1. */
  readonly host?: string | undefined;
  /** What callers must send. `false` lets anyone in, and is for loopback only. */
  readonly token: string | false;
  /** Names by which callers reach the server, such as a proxy's. */
  readonly allowHost?: readonly string[] | undefined;
}

export const defaultHost = '127.0.0.1';

export const howToGetToken =
  "To get it, run 'spillway token' as the user who started the server, unless the server was given one in SPILLWAY_TOKEN or --token.";

const loopback = new BlockList();
loopback.addSubnet('127.0.0.0', 8);
loopback.addAddress('::1', 'ipv6');

function isLoopback(name: string): boolean {
  if (name === defaultHost || name === 'localhost') return true;
  return isIP(name) !== 0 && loopback.check(name, isIP(name) === 6 ? 'ipv6' : 'ipv4');
}

/** The name or address in a Host header, without its port. */
function nameIn(host: string): string | undefined {
  const [, address, name] = /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::\d+)?$/.exec(host.toLowerCase()) ?? [];
  return address ?? name;
}

/** Throws a `UsageError` for settings that are unsafe or cannot work. */
export function checkListening({ host = defaultHost, token, allowHost = [] }: Listening): void {
  if (token === false && !isLoopback(host)) {
    throw new UsageError(
      `${host} is not a loopback address, so others could reach this server. Leave out --no-token or --host.`,
    );
  }
  if (token !== false && !/^[!-~]+$/.test(token)) {
    throw new UsageError('The token cannot be sent in a header. Use only visible ASCII, with no spaces or line ends.');
  }
  const odd = allowHost.find((name) => nameIn(name) === undefined);
  if (odd !== undefined) throw new UsageError(`--allow-host takes a name such as ops.example.com, and not '${odd}'.`);
}

/** Decides who is answered. Each check throws an `HttpError`. */
export class Access {
  private readonly allowed: ReadonlySet<string | undefined>;
  private readonly isOwn: (name: string) => boolean;
  private readonly token: Buffer | undefined;

  constructor(listening: Listening) {
    checkListening(listening);
    const { host = defaultHost, token, allowHost = [] } = listening;
    const ownNames = [host.toLowerCase(), hostname().toLowerCase()];
    this.allowed = new Set(allowHost.map(nameIn));
    // Rebinding needs a name, so on a network any address will do.
    this.isOwn = isLoopback(host)
      ? isLoopback
      : (name) => isLoopback(name) || isIP(name) !== 0 || ownNames.includes(name);
    this.token = token === false ? undefined : digestOf(token);
  }

  /** Keeps out the pages of other sites, also one whose name has been pointed at this machine. */
  checkSite({ host = '', origin }: IncomingHttpHeaders): void {
    const name = nameIn(host);
    if (name === undefined || !(this.isOwn(name) || this.allowed.has(name))) {
      throw new HttpError('forbidden', `The Host '${host}' is not this server's. If it should be, add --allow-host.`);
    }
    if (origin === undefined) return;
    const site = /^https?:\/\/(.*)$/.exec(origin)?.[1] ?? '';
    if (site.toLowerCase() !== host.toLowerCase() && !this.allowed.has(nameIn(site))) {
      throw new HttpError('forbidden', `The Origin '${origin}' is another site, whose pages may not call this server.`);
    }
  }

  checkToken(headers: IncomingHttpHeaders): void {
    if (!this.token) return;
    const given = bearerIn(headers);
    if (given !== undefined && timingSafeEqual(digestOf(given), this.token)) return;
    const problem = given === undefined ? "Send the token as 'Authorization: Bearer TOKEN'." : 'The token is wrong.';
    throw new HttpError('unauthorized', `${problem} ${howToGetToken}`);
  }
}

export function bearerIn({ authorization = '' }: IncomingHttpHeaders): string | undefined {
  return /^Bearer +(\S+)$/i.exec(authorization)?.[1];
}

/** Digests are of one length, so comparing them does not give away the token's. */
export function digestOf(text: string): Buffer {
  return createHash('sha256').update(text).digest();
}
