// Runs the `receipt` binary as a user would, in a folder of its own.
import assert from 'node:assert/strict';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { NETWORK } from './chain.js';
import { payee } from './keys.js';
import { listen, Program } from './lifetime.js';
import { assertSchema } from './schemas.js';

/** @typedef {import('./buyers.js').Json} Json */
/** @typedef {{ code: number | null, stdout: string, stderr: string }} Outcome */

const BINARY = resolve(
  process.env.RECEIPT ?? join(import.meta.dirname, '../../target/debug/receipt'),
);

/** A working folder that is also the user's home. */
export class Home {
  folder = mkdtempSync(join(tmpdir(), 'x402-receipt-'));

  /** @param {import('./lifetime.js').Test} t */
  constructor(t) {
    this.t = t;
    // By then the programs that write to it have ended.
    process.once('exit', () => rmSync(this.folder, { recursive: true, force: true }));
  }

  /**
   * Writes text and bytes as they are, and anything else as JSON.
   * @param {string} name
   * @param {string | Uint8Array | object} content
   * @returns {string} The name, for use as an argument.
   */
  write(name, content) {
    const isRaw = typeof content === 'string' || content instanceof Uint8Array;
    const mode = 0o600;
    writeFileSync(join(this.folder, name), isRaw ? content : JSON.stringify(content), { mode });
    return name;
  }

  /**
   * @param {string} name
   * @returns {string}
   */
  read(name) {
    return readFileSync(join(this.folder, name), 'utf8');
  }

  /**
   * Starts `receipt` without waiting for it.
   * @param {string[]} args
   * @returns {Program}
   */
  start(...args) {
    return new Program(this.t, BINARY, args, { cwd: this.folder, env: { HOME: this.folder } });
  }

  /**
   * @param {string[]} args
   * @returns {Promise<Outcome>}
   */
  async run(...args) {
    const program = this.start(...args);
    const code = await program.exited;
    return { code, stdout: program.stdout, stderr: program.stderr };
  }

  /**
   * Runs a command that prints JSON Lines, and must not meet bad usage or unreadable input.
   * @param {string[]} args
   * @returns {Promise<Json[]>}
   */
  async lines(...args) {
    const { code, stdout, stderr } = await this.run(...args);
    assert.ok(code !== 2 && stdout, stderr);
    return stdout
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line));
  }

  /**
   * The report of `receipt verify` on one record.
   * @param {Json} record
   * @param {string[]} flags
   * @returns {Promise<Json>}
   */
  async verify(record, ...flags) {
    const reports = await this.lines('verify', this.write('record', record), '--json', ...flags);
    assert.equal(reports.length, 1);
    assertSchema('report', reports[0]);
    return reports[0];
  }

  /**
   * Starts `receipt serve` with its ledger in `ledger.db`: the hook, or with `gate` the gate, which
   * sells GET and POST `/report` at 0.001 USDC to `payee`.
   * @param {object} options
   * @param {import('./keys.js').SellerKey} options.key
   * @param {{ url: string }} options.upstream
   * @param {{ facilitator: { url: string }, chain: { url: string } }} [options.gate]
   * @param {string} [options.settings] More TOML, which goes before the gate's tables.
   * @returns {Promise<{ url: string, program: Program }>}
   */
  async serve({ key, upstream, gate, settings = '' }) {
    // The public URL is signed, so the port must be known before the server starts.
    const { url, close } = await listen(this.t);
    close();
    const config = [
      `listen = "${new URL(url).host}"`,
      `public_url = "${url}"`,
      `upstream = "${upstream.url}"`,
      `key = "${this.write('seller.key', key.secret)}"`,
      settings,
      ...(gate ? gateTables(gate.facilitator.url, gate.chain.url) : []),
    ];
    const program = this.start('serve', '--config', this.write('serve.toml', config.join('\n')));
    await program.prints(/listening on/);
    return { url, program };
  }
}

/**
 * @param {string} facilitatorUrl
 * @param {string} rpcUrl
 * @returns {string[]}
 */
function gateTables(facilitatorUrl, rpcUrl) {
  const routes = ['GET', 'POST'].flatMap((method) => [
    '[[route]]',
    `match = "${method} /report"`,
    'price = "$0.001"',
    `network = "${NETWORK}"`,
    `pay_to = "${payee.address}"`,
  ]);
  const chain = `"${NETWORK}" = "${rpcUrl}"`;
  return ['[facilitator]', `url = "${facilitatorUrl}"`, '[chain]', chain, ...routes];
}

/**
 * Asserts a report's verdict, and the code of each check that is named.
 * @param {Json} report
 * @param {'verified' | 'unproven' | 'failed'} verdict
 * @param {Record<string, string>} [codes]
 * @returns {void}
 */
export function assertReport(report, verdict, codes = {}) {
  const found = Object.keys(codes).map((name) => [name, report.checks[name].code]);
  assert.deepEqual(
    { verdict: report.verdict, ...Object.fromEntries(found) },
    { verdict, ...codes },
    JSON.stringify(report.checks, null, 1),
  );
}
