import { spawnSync } from 'node:child_process';

/** Runs the rest of its arguments in a new network namespace, whose only interface is loopback. It needs no root. */
export const loopbackOnly = [
  ...['unshare', '--map-root-user', '--net'],
  ...['sh', '-c', 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"', 'sh'],
];

/** Why no such namespace can be made here, if none can. */
export function whyNoNamespace(): string | undefined {
  const [program = '', ...args] = loopbackOnly;
  const { status, error, stderr } = spawnSync(program, [...args, 'true'], { encoding: 'utf8' });
  return status === 0 ? undefined : (error?.message ?? stderr.trim());
}
