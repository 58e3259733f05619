// One run of the benchmark: its size, its folder, its report, and the programs that it measures.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, createReadStream, openSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { Home } from '../../tests/support/receipt.js';
import { Report } from './report.js';

export const RECEIPT = String(process.env.RECEIPT);
export const RUST = join(import.meta.dirname, '../target/release/receipt-bench');
export const SDK = [process.execPath, join(import.meta.dirname, '../sdk.js')];

/** @typedef {(string | number)[]} Command */
/** @typedef {{ cpu: number, wall: number, megabytes: number }} Usage Times are in seconds. */
/** @typedef {{ signers: string[], count: number, honest: number }} Input The rest is forged. */
/** @typedef {Input & { seller: string, buyer: string, logs: string }} Books */

/**
 * @param {Input} input
 * @returns {string[]}
 */
export const signerFlags = ({ signers }) => signers.flatMap((signer) => ['--signer', signer]);

export class Bench {
  report = new Report();
  /** @type {(() => unknown)[]} */
  #cleanups = [];
  /** @type {Map<string, Books>} */
  #books = new Map();
  /** Stands in for a test, whose `after` is all that the helpers of the tests use. */
  lifetime = /** @type {import('../../tests/support/lifetime.js').Test} */ ({
    after: (cleanup) => void this.#cleanups.push(/** @type {() => unknown} */ (cleanup)),
  });
  home;

  /** @param {'quick' | 'usual' | 'full'} size */
  constructor(size) {
    this.size = size;
    process.once('exit', () => this.stopServers());
    this.home = new Home(this.lifetime);
  }

  /** @returns {Promise<unknown>} */
  stopServers() {
    return Promise.all(this.#cleanups.splice(0).map((cleanup) => cleanup()));
  }

  /**
   * A count for this size of run: a tenth of `usual` when quick.
   * @param {number} usual
   * @param {number} [full]
   * @returns {number}
   */
  count(usual, full = usual) {
    return { quick: usual / 10, usual, full }[this.size];
  }

  /**
   * @param {string} name
   * @returns {string}
   */
  path(name) {
    return join(this.home.folder, name);
  }

  /**
   * Runs a command to its end, with its standard output in the file `out`.
   * @param {Command} command
   * @param {number} [expectedCode]
   * @returns {Promise<Usage>}
   */
  async run(command, expectedCode = 0) {
    const outputs = ['out', 'err'].map((name) => openSync(this.path(name), 'w'));
    const timed = ['--quiet', '--format=%U %S %e %M', '--output=usage', ...command.map(String)];
    const { folder } = this.home;
    const env = { PATH: process.env.PATH, HOME: folder };
    const child = spawn('time', timed, { cwd: folder, env, stdio: ['ignore', ...outputs] });
    outputs.forEach(closeSync);
    const [code] = await once(child, 'exit');
    assert.equal(code, expectedCode, `${command.join(' ')}\n${this.home.read('err').slice(-2000)}`);
    const [user, system, wall, kilobytes] = this.home.read('usage').split(' ').map(Number);
    return { cpu: user + system, wall, megabytes: kilobytes / 1024 };
  }

  /**
   * The lines that the last command printed, or those of a file.
   * @param {string} [name]
   * @returns {AsyncIterable<string>}
   */
  lines(name = 'out') {
    return createInterface(createReadStream(this.path(name)));
  }

  /**
   * @param {Command} command
   * @returns {Promise<any>} The JSON that it printed.
   */
  async json(command) {
    await this.run(command);
    return JSON.parse(this.home.read('out'));
  }

  /**
   * Items per CPU second of a job that times itself, and of whose items `right` must come out right.
   * @param {Command} command
   * @param {number} count
   * @param {number} [right]
   * @returns {Promise<number>}
   */
  async rate(command, count, right = count) {
    const outcome = await this.json(command);
    assert.equal(outcome.right, right, command.join(' '));
    return count / outcome.cpu;
  }

  /**
   * Runs `receipt verify`, which must pass the honest purchases and fail the forged.
   * @param {Command} command
   * @param {Pick<Input, 'count' | 'honest'>} input
   * @returns {Promise<Usage>}
   */
  async verify(command, { count, honest }) {
    const usage = await this.run([...command, '--json'], honest < count ? 1 : 0);
    /** @type {Record<string, number>} */
    const verdicts = { verified: 0, failed: 0 };
    for await (const line of this.lines())
      verdicts[String(/"verdict":"(\w+)"/.exec(line)?.[1])] += 1;
    assert.deepEqual(verdicts, { verified: honest, failed: count - honest });
    return usage;
  }

  /**
   * The best rate of each contender. They take turns, so that a slow spell hits them all.
   * @template {string} Name
   * @param {Record<Name, () => Promise<number>>} contenders
   * @returns {Promise<Record<Name, number>>}
   */
  async best(contenders) {
    const rates = /** @type {Record<Name, number>} */ ({});
    for (let round = 0; round < (this.size === 'quick' ? 1 : 3); round++) {
      for (const name in contenders)
        rates[name] = Math.max(rates[name] ?? 0, await contenders[name]());
    }
    return rates;
  }

  /**
   * The seller's and the buyer's evidence of `count` purchases and their logs, made once a run.
   * @param {number} count
   * @param {number} [answerBytes]
   * @returns {Promise<Books>}
   */
  async books(count, answerBytes = 200) {
    const folder = `books-${count}-${answerBytes}`;
    const [seller, buyer, logs] = ['seller', 'buyer', 'logs'].map((it) => `${folder}/${it}.jsonl`);
    const books = this.#books.get(folder) ?? {
      ...(await this.json([RUST, 'books', count, answerBytes, folder])),
      seller,
      buyer,
      logs,
    };
    this.#books.set(folder, books);
    return books;
  }

  /**
   * The books that every section uses for work in bulk, and a tenth of them.
   * @returns {Promise<[small: Books, large: Books]>}
   */
  async bulkBooks() {
    const count = this.count(100_000, 1_000_000);
    return [await this.books(count / 10), await this.books(count)];
  }
}
