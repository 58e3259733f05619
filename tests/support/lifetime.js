// Servers and child processes that end with the test that started them.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';

/** @typedef {import('node:test').TestContext} Test */

/**
 * Serves HTTP on a free loopback port.
 * @param {Test} t
 * @param {import('node:http').RequestListener} [listener]
 * @returns {Promise<{ url: string, close: () => void }>}
 */
export async function listen(t, listener) {
  const server = createServer(listener);
  const close = () => server.close().closeAllConnections();
  t.after(close);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());
  return { url: `http://127.0.0.1:${port}`, close };
}

/**
 * Asks until `probe` gives something truthy, and returns that.
 * @template T
 * @param {string} what
 * @param {() => T | Promise<T>} probe
 * @returns {Promise<NonNullable<T>>}
 */
export async function eventually(what, probe) {
  const deadline = Date.now() + 60_000;
  do {
    const found = await probe();
    if (found) return found;
    await sleep(50);
  } while (Date.now() < deadline);
  throw new Error(`gave up waiting for ${what}`);
}

/** A running program, with all that it has printed so far. */
export class Program {
  stdout = '';
  stderr = '';

  /**
   * @param {Test} t
   * @param {string} command
   * @param {string[]} args
   * @param {{ cwd?: string, env?: NodeJS.ProcessEnv }} [options]
   */
  constructor(t, command, args, options) {
    this.child = spawn(command, args, { ...options, stdio: ['ignore', 'pipe', 'pipe'] });
    for (const stream of /** @type {const} */ (['stdout', 'stderr'])) {
      this.child[stream].setEncoding('utf8').on('data', (text) => {
        this[stream] += text;
      });
    }
    /** @type {Promise<number | null>} The exit code. */
    this.exited = once(this.child, 'close').then(([code]) => code);
    t.after(() => this.kill());
  }

  /**
   * Waits until the program prints something that matches.
   * @param {RegExp} pattern
   * @returns {Promise<RegExpExecArray>}
   */
  prints(pattern) {
    return eventually(`${pattern} from ${this.child.spawnfile}`, () => {
      const match = pattern.exec(this.stdout + this.stderr);
      if (!match && this.child.exitCode !== null) throw new Error(`it exited: ${this.stderr}`);
      return match;
    });
  }

  /**
   * Ends it as a crash would.
   * @returns {Promise<void>}
   */
  async kill() {
    this.child.kill('SIGKILL');
    await this.exited;
  }
}
