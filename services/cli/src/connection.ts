import { UsageError } from '@spillway/base';
import type { RuntimeOptions } from 'spillway';
import { quoted } from './terminal/text.ts';

/** What every command takes. An empty value, as from an empty variable, is no value. */
export interface GlobalOptions {
  readonly dir?: string;
  readonly sync?: boolean;
  readonly nats?: string;
  readonly jetstreamDomain?: string;
  readonly namespace?: string;
  readonly creds?: string;
  readonly nkey?: string;
  readonly tlsCa?: string;
  readonly tlsCert?: string;
  readonly tlsKey?: string;
  readonly json?: boolean;
  readonly verbose?: boolean;
}

export type Connection = Pick<RuntimeOptions, 'dir' | 'sync' | 'nats' | 'jetstreamDomain' | 'namespace'>;

/** Throws a `UsageError` for two stores, and for credentials that cannot be used. */
export async function connectionOf(options: GlobalOptions): Promise<Connection> {
  const { nats: url, creds: credsFile, nkey: nkeyFile, tlsCa: caFile, tlsCert: certFile, tlsKey: keyFile } = options;
  const namespace = options.namespace || undefined;
  const jetstreamDomain = options.jetstreamDomain || undefined;
  const hasFiles = credsFile || nkeyFile || caFile || certFile || keyFile;
  if (url && options.dir) {
    throw new UsageError(
      'There is both a directory (--dir or SPILLWAY_DIR) and a cluster (--nats or SPILLWAY_NATS). Leave out or unset one.',
    );
  }
  if (!url && hasFiles) throw new UsageError('Credentials and TLS files are for a cluster. Add --nats URL.');
  if (!url && jetstreamDomain) throw new UsageError('A JetStream domain is for a cluster. Add --nats URL.');
  if (!url) return { dir: options.dir || '.spillway', sync: options.sync, namespace };
  if (options.sync === false)
    throw new UsageError(
      "--no-sync is for the embedded engine. Leave it out: on NATS, the server's sync_interval decides.",
    );
  if (!hasFiles) return { nats: url, jetstreamDomain, namespace };
  const { natsOptionsFrom } = await import('@spillway/nats');
  return { nats: natsOptionsFrom({ url, credsFile, nkeyFile, caFile, certFile, keyFile }), jetstreamDomain, namespace };
}

/** A command to paste that reaches the same store. Passwords are left out, and so is what the environment gives. */
export function commandLine(words: readonly string[], options: GlobalOptions): string {
  const { dir, nats, namespace, creds, nkey, tlsCa, tlsCert, tlsKey } = options;
  const settings = { dir, nats, namespace, creds, nkey, 'tls-ca': tlsCa, 'tls-cert': tlsCert, 'tls-key': tlsKey };
  const flags = Object.entries({ ...settings, 'jetstream-domain': options.jetstreamDomain }).flatMap(
    ([name, value]) => {
      if (!value || value === process.env[`SPILLWAY_${name.toUpperCase().replace('-', '_')}`]) return [];
      return [`--${name}`, name === 'nats' ? value.replace(/(^|,|\/\/)(?![^@]*:\/\/)[^@]*@/g, '$1***@') : value];
    },
  );
  return [...launcher(), 'spillway', ...words, ...flags].map(quoted).join(' ');
}

/** Whoever typed `npx spillway` has no `spillway` on the PATH. */
function launcher(): string[] {
  const { npm_lifecycle_event: event, npm_lifecycle_script: script = '' } = process.env;
  return event === 'npx' && /^["']?spillway\b/.test(script) ? ['npx'] : [];
}

export function repeatedFlag(flag: string, values: readonly string[] = []): string[] {
  return values.flatMap((value) => [flag, value]);
}
