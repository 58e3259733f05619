// Everything around a seller: a facilitator that approves at once, an upstream, and many buyers.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { Agent, request } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { fromHeaders, officialClient, toHeader } from '../../tests/support/buyers.js';
import { NETWORK } from '../../tests/support/chain.js';
import { newSellerKey, payee } from '../../tests/support/keys.js';
import { listen, Program } from '../../tests/support/lifetime.js';
import { RECEIPT, RUST, SDK } from './bench.js';

/** @typedef {import('./bench.js').Bench} Bench */
/** @typedef {import('../../tests/support/buyers.js').Json} Json */

/**
 * @typedef {object} Shop A running seller.
 * @property {string} url
 * @property {Program} program
 * @property {string} [receipt] The extension that each paid answer must have.
 * @property {string} [ledger]
 * @property {Shop} [billing] Whose challenge to pay, if it sends none of its own.
 */

const CONNECTIONS = 32;
/** Payments expire, so a long run signs them this many at a time. */
const BATCH = 10_000;

/**
 * The user and system seconds of a process, and then those of its dead children.
 * @param {string | number | undefined} pid
 * @returns {number[]}
 */
function cpuTimes(pid) {
  const ticks = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11, 15);
  return ticks.map((count) => Number(count) / 100);
}

/**
 * How many sales `Market.load` makes to measure `count`, with those that warm the shop up.
 * @param {number} count
 * @returns {number}
 */
export const withWarmUp = (count) => count + Math.ceil(count / 4);

/**
 * The CPU seconds and the peak memory of a running program, so far.
 * @param {Program} program
 * @returns {{ cpu: number, megabytes: number }}
 */
function usageOf({ child: { pid } }) {
  const [user, system] = cpuTimes(pid);
  const kilobytes = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1];
  return { cpu: user + system, megabytes: Number(kilobytes) / 1024 };
}

/**
 * The CPU seconds of a process and its children, living and dead.
 * @param {string} pid
 * @returns {number}
 */
export function familyCpu(pid) {
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').match(/\d+/g) ?? [];
  const seconds = [...cpuTimes(pid), ...children.map(familyCpu)];
  return seconds.reduce((sum, part) => sum + part);
}

export class Market {
  static #ledgers = 0;
  key = newSellerKey();
  #agent = new Agent({ keepAlive: true, timeout: 60_000 });
  #sales = 0;

  /**
   * @param {Bench} bench
   * @returns {Promise<Market>}
   */
  static async open(bench) {
    const { url } = await listen(bench.lifetime, async (request, response) => {
      const { pathname, searchParams } = new URL(String(request.url), url);
      /** @param {Json} body */
      const reply = (body) =>
        response.setHeader('content-type', 'application/json').end(JSON.stringify(body));
      if (pathname === '/report')
        return reply({ forecast: 'snow'.padEnd(Number(searchParams.get('bytes'))) });
      if (pathname === '/supported') {
        return reply({
          kinds: [{ x402Version: 2, scheme: 'exact', network: NETWORK }],
          extensions: [],
          signers: {},
        });
      }
      // Anything else is for the chain, which is down: no settlement here is ever in doubt.
      if (pathname !== '/verify' && pathname !== '/settle') return response.writeHead(503).end();
      const { from: payer, nonce } = /** @type {Json} */ (await json(request)).paymentPayload
        .payload.authorization;
      return reply(
        pathname === '/verify'
          ? { isValid: true, payer }
          : { success: true, payer, transaction: nonce, network: NETWORK },
      );
    });
    return new Market(bench, url);
  }

  /**
   * @param {Bench} bench
   * @param {string} url Of the facilitator and the upstream.
   */
  constructor(bench, url) {
    this.bench = bench;
    this.url = url;
    bench.lifetime.after(() => this.#agent.destroy());
  }

  /** @returns {string} */
  static newLedger() {
    return `sales-${++Market.#ledgers}.db`;
  }

  /**
   * The official Express seller.
   * @param {'with' | 'without'} receipts
   * @returns {Promise<Shop>}
   */
  async official(receipts) {
    const shop = await this.#launch([...SDK, 'serve', this.url, payee.address, receipts]);
    return { ...shop, receipt: receipts === 'with' ? 'offer-receipt' : undefined };
  }

  /**
   * `receipt serve`: the gate, or the hook in front of `inner`.
   * @param {{ inner?: Shop, ledger?: string }} [options]
   * @returns {Promise<Shop>}
   */
  async binary({ inner, ledger = Market.newLedger() } = {}) {
    const gate = inner ? undefined : { facilitator: this, chain: this };
    const options = {
      key: this.key,
      upstream: inner ?? this,
      gate,
      settings: `ledger = "${ledger}"`,
    };
    return { ...(await this.bench.home.serve(options)), receipt: 'bound-receipt', ledger };
  }

  /**
   * A tower layer on an axum route.
   * @param {'gate' | 'hook'} layer
   * @returns {Promise<Shop>}
   */
  async library(layer) {
    const [key, ledger] = [
      this.bench.home.write('seller.key', this.key.secret),
      Market.newLedger(),
    ];
    const facilitator = layer === 'gate' ? [this.url] : [];
    const shop = await this.#launch([RUST, 'serve', key, ledger, payee.address, ...facilitator]);
    return { ...shop, receipt: 'bound-receipt', ledger };
  }

  /**
   * @param {string[]} command
   * @returns {Promise<Shop>}
   */
  async #launch([command, ...args]) {
    const program = new Program(this.bench.lifetime, command, args, {
      cwd: this.bench.home.folder,
    });
    return { url: (await program.prints(/^(http:\S+)\n/))[1], program };
  }

  /**
   * Payments as the official client makes them, echoing the shop's challenge. Only their signing
   * is left to Rust, to save time.
   * @param {Shop} shop
   * @param {number} count
   * @returns {Promise<Json[]>}
   */
  async payments(shop, count) {
    const { headers } = await fetch(`${(shop.billing ?? shop).url}/report`);
    const challenge = fromHeaders(headers, 'payment-required');
    const model = await officialClient().createPaymentPayload(/** @type {any} */ (challenge));
    /** @type {Json[]} */
    const payloads = await this.bench.json([RUST, 'payloads', count, payee.address]);
    return payloads.map((payload) => ({ ...model, payload }));
  }

  /**
   * One exchange, which must be answered with 200.
   * @param {string} url
   * @param {import('node:http').RequestOptions} [options]
   * @param {string} [body]
   * @returns {Promise<import('node:http').IncomingHttpHeaders>}
   */
  send(url, options, body) {
    return new Promise((resolve, reject) => {
      request(url, { ...options, agent: this.#agent }, (response) => {
        if (response.statusCode !== 200) reject(new Error(`${url}: ${response.statusCode}`));
        response
          .on('end', () => resolve(response.headers))
          .on('error', reject)
          .resume();
      })
        .on('error', reject)
        .end(body);
    });
  }

  /**
   * @param {Shop} shop
   * @param {Json} payment
   * @param {number} [bytes] The size of the answer.
   */
  async buy({ url, receipt }, payment, bytes = 0) {
    const headers = { 'payment-signature': toHeader(payment) };
    const answer = await this.send(`${url}/report?bytes=${bytes}&n=${++this.#sales}`, { headers });
    const { success, extensions } = JSON.parse(atob(String(answer['payment-response'])));
    assert.ok(success && (!receipt || extensions[receipt].info.receipt));
  }

  /**
   * Buys as fast as the shop sells: a quarter of `count` to warm it up, and then `count`.
   * @param {Shop} shop
   * @param {number} count
   * @param {number} [bytes] The size of each answer.
   * @returns {Promise<{ perCpu: number, perWall: number, megabytes: number, grown: number }>}
   */
  async load(shop, count, bytes) {
    /** @param {number} count */
    const sell = async (count) => {
      const [before, spent] = [usageOf(shop.program), { wall: 0 }];
      for (let left = count; left > 0; left -= BATCH) {
        const payments = (await this.payments(shop, Math.min(left, BATCH))).values();
        const start = performance.now();
        const connection = async () => {
          for (const payment of payments) await this.buy(shop, payment, bytes);
        };
        await Promise.all(Array.from({ length: CONNECTIONS }, connection));
        spent.wall += (performance.now() - start) / 1000;
      }
      const { cpu, megabytes } = usageOf(shop.program);
      const grown = megabytes - before.megabytes;
      return { perCpu: count / (cpu - before.cpu), perWall: count / spent.wall, megabytes, grown };
    };
    await sell(withWarmUp(count) - count);
    return sell(count);
  }

  /**
   * Asserts that the shop's ledger has a sale that verifies for each request of `load(shop, count)`.
   * @param {Shop} shop
   * @param {number} count
   */
  async assertRecorded({ ledger }, count) {
    const pipeline = `"$0" ledger export "$1" | "$0" verify - --signer "$2" --require authorization,payment,request --json`;
    await this.bench.run([
      'sh',
      '-c',
      `${pipeline} | grep -c '"verdict":"verified"'`,
      RECEIPT,
      String(ledger),
      this.key.id,
    ]);
    assert.equal(Number(this.bench.home.read('out')), withWarmUp(count));
  }
}

/**
 * Starts one call for each item at a steady rate, whether or not earlier ones have ended.
 * @template T
 * @param {T[]} items
 * @param {number} perSecond
 * @param {(item: T) => Promise<unknown>} call
 * @returns {Promise<{ p50: number, p99: number }>} In milliseconds, less the first fifth.
 */
export async function latencies(items, perSecond, call) {
  const [start, calls] = [performance.now(), /** @type {Promise<number>[]} */ ([])];
  for (const [index, item] of items.entries()) {
    while (performance.now() < start + (index * 1000) / perSecond) await sleep(1);
    const sent = performance.now();
    const time = call(item).then(() => performance.now() - sent);
    // A failure is reported below, once every call has been started.
    time.catch(() => {});
    calls.push(time);
  }
  const times = (await Promise.all(calls)).slice(items.length / 5).sort((a, b) => a - b);
  return { p50: times[Math.floor(times.length / 2)], p99: times[Math.floor(times.length * 0.99)] };
}
