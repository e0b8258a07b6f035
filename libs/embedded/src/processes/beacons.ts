import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, closeSync, existsSync, openSync, rmSync } from 'node:fs';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { codeOf } from '../errors.ts';

/** The shortest limit on a socket's path, which is macOS's. Node cuts a longer path short without a word. */
const maxSocketPathBytes = 103;

/**
 * Tells which processes are alive, by a socket that each listens on in the store's directory.
 *
 * The kernel accepts connections for a process whose main thread is blocked, and refuses them from the moment it dies.
 * Unlike a process id, a socket's name is never reused, and means the same in every container that mounts the directory.
 */
export class Beacons {
  readonly #dir: string;
  readonly #dirFd: number | undefined;
  readonly #sockets = new Set<Socket>();
  readonly #watched = new Map<string, Promise<boolean>>();
  #server: Server | undefined;

  constructor(dir: string) {
    // A path through the descriptor is short however deep the directory is.
    this.#dirFd = existsSync('/proc/self/fd') ? openSync(dir, 'r') : undefined;
    this.#dir = this.#dirFd === undefined ? dir : `/proc/self/fd/${String(this.#dirFd)}`;
  }

  /** Starts this process's beacon, and returns its address. */
  async light(): Promise<string> {
    const name = `${randomBytes(8).toString('hex')}.sock`;
    if (process.platform === 'win32') return this.#listen(`\\\\.\\pipe\\spillway-${name}`);
    try {
      return await this.#listen(name);
    } catch {
      // Some file systems cannot hold a socket.
      return this.#listen(join(tmpdir(), `spillway-${name}`));
    }
  }

  /** Keeps one connection to a living process, so that asking again costs nothing and never fills its backlog. */
  isLit(address: string): Promise<boolean> {
    let answer = this.#watched.get(address);
    if (!answer) {
      answer = new Promise((resolve) => {
        const socket = this.#keep(connect(this.#pathOf(address)));
        socket.ref().once('connect', () => {
          socket.unref();
          resolve(true);
        });
        socket.once('error', (error) => {
          resolve(codeOf(error) !== 'ECONNREFUSED' && codeOf(error) !== 'ENOENT');
        });
        socket.once('close', () => {
          this.#watched.delete(address);
          resolve(true);
        });
      });
      this.#watched.set(address, answer);
    }
    return answer;
  }

  /** Whether the connection that `isLit` made still stands. */
  isWatched(address: string): boolean {
    return this.#watched.has(address);
  }

  /** Deletes the socket that a dead process left. */
  clear(address: string): void {
    if (process.platform !== 'win32') rmSync(this.#pathOf(address), { force: true });
  }

  async close(): Promise<void> {
    const closed = this.#server && once(this.#server.close(), 'close');
    for (const socket of this.#sockets) socket.destroy();
    await closed;
    if (this.#dirFd !== undefined) closeSync(this.#dirFd);
  }

  async #listen(address: string): Promise<string> {
    const path = this.#pathOf(address);
    if (Buffer.byteLength(path) > maxSocketPathBytes) throw new Error(`the path ${path} is too long for a socket`);
    const server = createServer((socket) => this.#keep(socket));
    await once(server.listen({ path, exclusive: true }), 'listening');
    // A failed accept harms nobody: the kernel has already told the caller that this process lives.
    this.#server = server.unref().on('error', () => undefined);
    if (process.platform !== 'win32') chmodSync(path, 0o600);
    return address;
  }

  #keep(socket: Socket): Socket {
    this.#sockets.add(socket);
    socket.on('error', () => undefined).once('close', () => this.#sockets.delete(socket));
    return socket.unref().resume();
  }

  #pathOf(address: string): string {
    return isAbsolute(address) ? address : join(this.#dir, address);
  }
}
