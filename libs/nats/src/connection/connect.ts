import { UsageError } from '@spillway/base';
import { connect, type Auth, type Authenticator, type NatsConnection } from 'nats';
import { greetingOf } from './greeting.ts';
import { tlsFor } from './identity.ts';
import type { ParsedConnection } from './urls.ts';

/** The user's options, over our defaults and under what the engine cannot work without. */
export function clientOptions(given: ParsedConnection): ParsedConnection {
  return {
    name: 'spillway',
    timeout: 3000,
    pingInterval: 5000,
    reconnectTimeWait: 250,
    reconnectJitterTLS: 250,
    ...Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined)),
    servers: given.servers,
    reconnect: true,
    maxReconnectAttempts: -1,
    ignoreAuthErrorAbort: true,
    waitOnFirstConnect: false,
    noEcho: false,
  };
}

/** The user's authenticators as one that never throws: the client would close for good. */
export function safeAuthenticator(options: ParsedConnection, failed: (error: unknown) => void): Authenticator {
  const authenticators = [options.authenticator ?? []].flat();
  return (nonce) => {
    try {
      return Object.assign({}, ...authenticators.map((authenticator) => authenticator(nonce))) as Auth;
    } catch (error) {
      failed(error);
    }
  };
}

export function placeOf(options: ParsedConnection): string {
  return `NATS at ${options.servers.join(', ')}`;
}

/** The client's `connect`, with certificates checked against the right host. Every connection is made through this. */
export async function dial(options: ParsedConnection): Promise<NatsConnection> {
  let connection: NatsConnection | undefined = undefined;
  connection = await connect({ ...options, tls: tlsFor(options, () => connection?.getServer()) });
  return connection;
}

/** Makes the first connection, or rejects with a `UsageError` and leaves nothing open. */
export async function connectFirst(options: ParsedConnection): Promise<NatsConnection> {
  let authenticatorError: unknown;
  const authenticator = safeAuthenticator(options, (error) => (authenticatorError = error));
  try {
    return await dial({ ...options, noRandomize: true, authenticator });
  } catch (error) {
    const reason = authenticatorError
      ? `the authenticator failed (${messageOf(authenticatorError)}). Check the credentials that it was given.`
      : explain(error, options);
    throw new UsageError(`${placeOf(options)}: ${reason}`);
  }
}

/**
 * The options with a server that answers put first. If it offers TLS, every later connection must use TLS too.
 * Rejects with a `UsageError` if none answers.
 */
export async function reachableFirst(options: ParsedConnection): Promise<ParsedConnection> {
  const start = options.noRandomize ? 0 : Math.floor(Math.random() * options.servers.length);
  const servers = [...options.servers.slice(start), ...options.servers.slice(0, start)];
  const checks = servers.map((server) => greetingOf(server, !options.tls?.handshakeFirst, options.timeout ?? 3000));
  const faults = new Set<string>();
  for (const [index, check] of checks.entries()) {
    const { fault, offersTls } = await check;
    if (fault === undefined) {
      const tls = offersTls && options.tls === undefined ? {} : options.tls;
      return { ...options, tls, servers: [...servers.slice(index), ...servers.slice(0, index)] };
    }
    faults.add(fault);
  }
  throw new UsageError(
    `${placeOf(options)}: cannot connect (${[...faults].join('; ')}). ` +
      'Check the address, or start a server: put "jetstream { store_dir: nats-data, sync_interval: always }" in nats.conf, ' +
      'and run "nats-server -a 127.0.0.1 -c nats.conf".',
  );
}

function explain(error: unknown, options: ParsedConnection): string {
  const code = String((error as { code?: unknown } | undefined)?.code);
  const message = messageOf(error);
  if (/AUTH|ACCOUNT_EXPIRED/.test(code)) {
    return options.user || options.token || options.authenticator
      ? 'the server refused the credentials. Check the user and password, token, NKey or credentials file.'
      : 'the server requires credentials. Put user:password@ or token@ in the URL, or give a credentials or NKey file.';
  }
  if (code === 'SERVER_OPT_NA') {
    return 'TLS was asked for, but the server does not offer it. Turn it on in the server, or connect without it.';
  }
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID') {
    return `the server's certificate is for another host (${message.trim()}). Connect by a name or address that it lists, or add this one to it.`;
  }
  if (/TLS|SSL|CERT|SIGNATURE/.test(code)) {
    return `TLS failed (${message}). Give the CA file that signed the server's certificate, and a client certificate and key if it asks for them.`;
  }
  return `the connection failed (${message}). Check the server's log, and whether it asks for a client certificate.`;
}

function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return 'closed by the server';
  // OpenSSL's messages run to several lines of source locations; `reason` is the readable part.
  return (error as { reason?: string }).reason ?? error.message;
}
