import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { UsageError } from '@spillway/base';
import { credsAuthenticator, nkeyAuthenticator, type Authenticator, type ConnectionOptions } from 'nats';
import { parseConnection } from './urls.ts';

export interface NatsFiles {
  readonly url: string;
  /** A `.creds` file: a user JWT and its seed. */
  readonly credsFile?: string;
  /** A file that holds an NKey seed. */
  readonly nkeyFile?: string;
  readonly caFile?: string;
  readonly certFile?: string;
  readonly keyFile?: string;
}

export interface CredentialFile {
  readonly kind: 'creds' | 'nkey';
  readonly path: string;
}

const sources = new WeakMap<Authenticator, CredentialFile>();

/** The file behind an authenticator made here. Another thread can read it without the main thread's help. */
export function fileBehind(authenticator: ConnectionOptions['authenticator']): CredentialFile | undefined {
  return typeof authenticator === 'function' ? sources.get(authenticator) : undefined;
}

/**
 * Connection options from a URL and files, which are read again at each reconnection and so may be rotated.
 * Throws a `UsageError` for a file that cannot be read or is not what it should be.
 */
export function natsOptionsFrom(files: NatsFiles): ConnectionOptions {
  const { url, credsFile, nkeyFile, caFile, certFile, keyFile } = files;
  if (credsFile && nkeyFile) {
    throw new UsageError('NATS: both a credentials file and an NKey file were given. Give only one of them.');
  }
  if (!certFile !== !keyFile) {
    throw new UsageError('NATS: a client certificate and its key only work together. Give both files, or neither.');
  }
  const options = parseConnection(url);
  if (credsFile) options.authenticator = authenticatorFor({ kind: 'creds', path: readable(credsFile) });
  if (nkeyFile) options.authenticator = authenticatorFor({ kind: 'nkey', path: readable(nkeyFile) });
  if (caFile) options.tls = { caFile: readable(caFile) };
  if (certFile && keyFile) options.tls = { ...options.tls, certFile: readable(certFile), keyFile: readable(keyFile) };
  return options;
}

function readable(path: string): string {
  try {
    readFileSync(path);
    return resolve(path);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new UsageError(`NATS: ${path} cannot be read (${code}). Check the path and the file's permissions.`);
  }
}

function authenticatorFor(file: CredentialFile): Authenticator {
  const authenticator =
    file.kind === 'creds'
      ? credsAuthenticator(() => readFileSync(file.path))
      : nkeyAuthenticator(() => Buffer.from(/^\s*(SU\w+)/m.exec(readFileSync(file.path, 'utf8'))?.[1] ?? ''));
  try {
    authenticator('trial');
  } catch {
    const wanted = file.kind === 'creds' ? 'a user JWT and seed, as in a .creds file' : 'a user seed, starting "SU"';
    throw new UsageError(`NATS: ${file.path} holds no valid credentials. Give a file with ${wanted}.`);
  }
  sources.set(authenticator, file);
  return authenticator;
}
