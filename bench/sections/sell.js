// Paid requests through the hook and the gate.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { RECEIPT, RUST } from '../support/bench.js';
import { familyCpu, latencies, Market, withWarmUp } from '../support/market.js';
import { figure } from '../support/report.js';

/** @typedef {import('../support/bench.js').Bench} Bench */
/** @typedef {import('../support/market.js').Shop} Shop */

/** A table with a row for each seller that is put under load. */
class Sellers {
  /** @type {import('../support/report.js').Row[]} */
  #rows = [];

  /** @param {Market} market */
  constructor(market) {
    this.market = market;
  }

  /**
   * @param {string} name
   * @param {Shop} shop
   * @param {number} count
   * @param {number} [bytes] The size of each answer.
   * @returns {ReturnType<Market['load']>}
   */
  async add(name, shop, count, bytes) {
    const load = await this.market.load(shop, count, bytes);
    if (shop.ledger) await this.market.assertRecorded(shop, count);
    await shop.program.kill();
    this.#rows.push([name, count, load.perCpu, load.perWall, load.megabytes]);
    return load;
  }

  /**
   * @param {string} title
   * @param {string} caption
   */
  print(title, caption) {
    const head = ['Seller', 'Requests', 'Per CPU s', 'Per wall s', 'Peak MB'];
    this.market.bench.report.table(title, caption, head, this.#rows);
  }
}

/** @param {Bench} bench */
export async function hook(bench) {
  const market = await Market.open(bench);
  const [sellers, count] = [new Sellers(market), bench.count(4000)];
  await sellers.add(
    'Official Express seller, no receipts',
    await market.official('without'),
    count / 2,
  );
  const inner = await market.official('without');
  await sellers.add('`receipt serve` in front of it', await market.binary({ inner }), count);
  const layer = { ...(await market.library('hook')), billing: inner };
  await sellers.add('Library, around an axum handler', layer, count);
  sellers.print(
    'The hook',
    'Paid requests. Each row counts the CPU time of its own process alone.',
  );
}

/** @param {Bench} bench */
export async function gate(bench) {
  const market = await Market.open(bench);
  const [sellers, count] = [new Sellers(market), bench.count(8000)];
  // Even a quick run gives it this many: its compiler is slow to warm up, which would flatter us.
  const official = await sellers.add(
    'Official Express seller, stock receipts',
    await market.official('with'),
    2000,
  );
  const ours = await sellers.add('`receipt serve`', await market.binary(), count);
  await sellers.add('Library, on an axum route', await market.library('gate'), count);
  await sellers.add('`receipt serve`, 256 KB answers', await market.binary(), count / 8, 256 << 10);

  const [, books] = await bench.bulkBooks();
  const [ledger, rows] = [Market.newLedger(), `${figure(books.count)} rows in the ledger`];
  await bench.run([RECEIPT, 'ledger', 'import', ledger, '--from', books.seller]);
  const many = bench.count(8000, 500_000);
  const filled = await sellers.add(
    `\`receipt serve\`, ${rows}`,
    await market.binary({ ledger }),
    many,
  );
  sellers.print(
    'The gate',
    'Paid requests, with EIP-712 receipts. Ours also keeps a durable ledger and signs two receipts.',
  );

  const { report } = bench;
  report.goal(
    'The gate, against the official Express seller',
    ours.perCpu / official.perCpu,
    'at least',
    10,
  );
  report.goal(`The gate with ${rows}, against none`, filled.perCpu / ours.perCpu, 'at least', 0.9);
  report.goal(
    `The gate, growth in memory over ${figure(many)} sales`,
    filled.grown,
    'at most',
    16,
    ' MB',
  );
  await latency(market, (official.perCpu * 10) / 2, ours.perWall / 2);
}

/**
 * @param {Market} market
 * @param {number} goalRate Half of ten times the official seller's rate.
 * @param {number} ownRate Half of what the gate sold in a wall second.
 */
async function latency(market, goalRate, ownRate) {
  const { bench, url } = market;
  const shop = await market.binary();
  /** @type {import('../support/report.js').Row[]} */
  const rows = [];
  for (const perSecond of [ownRate, goalRate].map(Math.round)) {
    const payments = await market.payments(shop, bench.count(perSecond * 10));
    const direct = await latencies(payments, perSecond, async (paymentPayload) => {
      const body = JSON.stringify({ paymentPayload });
      await market.send(`${url}/verify`, { method: 'POST' }, body);
      await market.send(`${url}/report`);
      await market.send(`${url}/settle`, { method: 'POST' }, body);
    });
    const gated = await latencies(payments, perSecond, (payment) => market.buy(shop, payment));
    rows.push(
      ['Through `receipt serve`', perSecond, gated.p50, gated.p99],
      ['Verify, upstream and settle, called directly', perSecond, direct.p50, direct.p99],
    );
    const [work, mostMs] = [`The gate, p99 overhead at ${figure(perSecond)} a second`, 10];
    if (direct.p99 > mostMs) bench.report.unmeasured(work, 'the machine is too busy');
    else bench.report.goal(work, gated.p99 - direct.p99, 'at most', mostMs, ' ms');
  }
  bench.report.table(
    "The gate's delay",
    "At two steady rates: half of what the gate sold, and half of ten times the official seller's.",
    ['Path', 'Requests a second', 'Median ms', 'p99 ms'],
    rows,
  );
}

/** @param {Bench} bench */
export async function postgres(bench) {
  // It stops when its input ends, which a killed benchmark also brings about.
  const server = spawn(RUST, ['postgres'], { stdio: ['pipe', 'pipe', 'inherit'] });
  const exited = once(server, 'exit');
  bench.lifetime.after(() => server.stdin.end() && exited);
  const [line] = await Promise.race([once(server.stdout, 'data'), exited]);
  if (!Buffer.isBuffer(line)) throw new Error('PostgreSQL did not start; is it installed?');

  const [url, postmaster] = String(line).trim().split(' ');

  const market = await Market.open(bench);
  const [sellers, count] = [new Sellers(market), bench.count(6000, 40_000)];
  const file = await sellers.add('`receipt serve`, SQLite', await market.binary(), count);
  const [shop, idle] = [await market.binary({ ledger: url }), familyCpu(postmaster)];
  const shared = await sellers.add('`receipt serve`, PostgreSQL', shop, count);
  const sales = withWarmUp(count);
  const perCpu = sales / (familyCpu(postmaster) - idle);
  const size = `SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables`;
  const kilobytes = Number(execFileSync('psql', ['-XAtc', size, url])) / sales / 1000;
  sellers.print(
    'The gate on PostgreSQL',
    "The database runs on the same cores, and its CPU time is not in the gate's. " +
      `It took ${figure(perCpu)} sales per CPU second of its own, and ${figure(kilobytes)} KB for each.`,
  );
  bench.report.goal(
    'The gate on PostgreSQL against SQLite, per wall second',
    shared.perWall / file.perWall,
    'at least',
    0.5,
  );
}
