import { execFileSync } from 'node:child_process';
import { generateKeyPairSync, randomUUID, sign, type KeyObject } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

export interface NKey {
  readonly publicKey: string;
  readonly seed: string;
  /** The client's authenticator for this key. */
  authenticate(nonce?: string): { nkey: string; sig: string };
  readonly privateKey: KeyObject;
}

const ROLE_PREFIXES = { operator: 14 << 3, account: 0, user: 20 << 3 };
const SEED_PREFIX = 18 << 3;

/** NKeys are Ed25519 keys in base32, after a role and before a CRC-16. */
function encodeKey(prefix: number[], key: Buffer): string {
  const body = [...prefix, ...key];
  let crc = 0;
  for (const byte of body) {
    crc ^= byte << 8;
    for (let bit = 0; bit < 8; bit++) crc = ((crc << 1) ^ (crc & 0x8000 ? 0x1021 : 0)) & 0xffff;
  }
  const bits = [...body, crc & 0xff, crc >> 8].map((byte) => byte.toString(2).padStart(8, '0')).join('');
  return bits.replace(/.{1,5}/g, (group) =>
    'ABCDEFGHIJKLMNOPQRSTUVWXYZ234567'.charAt(parseInt(group.padEnd(5, '0'), 2)),
  );
}

export function newNKey(role: keyof typeof ROLE_PREFIXES = 'user'): NKey {
  const pair = generateKeyPairSync('ed25519');
  const prefix = ROLE_PREFIXES[role];
  const publicKey = encodeKey([prefix], pair.publicKey.export({ type: 'spki', format: 'der' }).subarray(-32));
  const rawSeed = pair.privateKey.export({ type: 'pkcs8', format: 'der' }).subarray(-32);
  return {
    publicKey,
    privateKey: pair.privateKey,
    seed: encodeKey([SEED_PREFIX | (prefix >> 5), (prefix & 31) << 3], rawSeed),
    authenticate: (nonce = '') => ({
      nkey: publicKey,
      sig: sign(null, Buffer.from(nonce), pair.privateKey).toString('base64'),
    }),
  };
}

function jwt(issuer: NKey, subject: NKey, claims: object): string {
  const part = (value: object): string => Buffer.from(JSON.stringify(value)).toString('base64url');
  const payload = { iat: 1, iss: issuer.publicKey, sub: subject.publicKey, nats: { ...claims, version: 2 } };
  const signed = `${part({ typ: 'JWT', alg: 'ed25519-nkey' })}.${part(payload)}`;
  return `${signed}.${sign(null, Buffer.from(signed), issuer.privateKey).toString('base64url')}`;
}

/** A server configuration that trusts a new operator, and the text of a `.creds` file for one of its users. */
export function newOperator(): { readonly config: string; readonly creds: string } {
  const [operator, system, account, user] = [newNKey('operator'), newNKey('account'), newNKey('account'), newNKey()];
  const unlimited = { subs: -1, data: -1, payload: -1 };
  const limits = { ...unlimited, conn: -1, mem_storage: -1, disk_storage: -1, streams: -1, consumer: -1 };
  const config = `
    operator: "${jwt(operator, operator, { type: 'operator' })}"
    system_account: "${system.publicKey}"
    resolver: MEMORY
    resolver_preload {
      ${system.publicKey}: "${jwt(operator, system, { type: 'account' })}"
      ${account.publicKey}: "${jwt(operator, account, { type: 'account', limits })}"
    }`;
  const section = (title: string, text: string): string =>
    `-----BEGIN ${title}-----\n${text}\n------END ${title}------\n\n`;
  const token = jwt(account, user, { type: 'user', ...unlimited });
  return { config, creds: section('NATS USER JWT', token) + section('USER NKEY SEED', user.seed) };
}

export interface Certificate {
  readonly certFile: string;
  readonly keyFile: string;
  readonly cert: string;
  readonly key: string;
}

/** A self-signed certificate for loopback, which serves as server, client and authority alike. Needs `openssl`. */
export function newCertificate(directory: string, hosts = 'DNS:localhost,IP:127.0.0.1'): Certificate {
  const certFile = join(directory, 'cert.pem');
  const keyFile = join(directory, 'key.pem');
  const configFile = join(directory, 'openssl.cnf');
  const extensions = `basicConstraints=CA:TRUE\nsubjectAltName=${hosts}`;
  writeFileSync(configFile, `[req]\ndistinguished_name=dn\nx509_extensions=ext\n[dn]\n[ext]\n${extensions}\n`);
  const request = ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-days', '2', '-subj', `/CN=${randomUUID()}`];
  execFileSync('openssl', [...request, '-config', configFile, '-keyout', keyFile, '-out', certFile], { stdio: 'pipe' });
  return { certFile, keyFile, cert: readFileSync(certFile, 'utf8'), key: readFileSync(keyFile, 'utf8') };
}
