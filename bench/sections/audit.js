// Reconciling the seller's and the buyer's ledgers with the chain's logs.
import assert from 'node:assert/strict';
import { RECEIPT, RUST, signerFlags } from '../support/bench.js';
import { figure } from '../support/report.js';

/** @param {import('../support/bench.js').Bench} bench */
export async function audit(bench) {
  const [small, large] = await bench.bulkBooks();
  /** @type {import('../support/report.js').Row[]} */
  const rows = [];
  /** @type {(books: import('../support/bench.js').Books, cores: string[]) => Promise<import('../support/bench.js').Usage>} */
  const row = async (books, cores) => {
    const { seller, buyer, logs, count, honest } = books;
    const command = [RECEIPT, 'audit', seller, buyer, '--chain', logs, '--complete', '--json'];
    const usage = await bench.run(
      ['taskset', '-c', cores.join(), ...command, ...signerFlags(books)],
      1,
    );
    /** @type {{ totals: { payments: number }[], findings: { code: string }[] }} */
    const { totals, findings } = JSON.parse(bench.home.read('out'));
    assert.deepEqual(
      totals.map(({ payments }) => payments),
      [count],
    );
    assert.deepEqual(
      findings.map(({ code }) => code),
      Array(count - honest).fill('bad_evidence'),
    );
    rows.push([
      '`receipt audit`',
      count,
      cores.length,
      count / usage.cpu,
      usage.wall,
      usage.megabytes,
    ]);
    return usage;
  };
  const tenth = await row(small, ['0', '1']);
  const two = await row(large, ['0', '1']);
  const one = await row(large, ['0']);
  const job = [RUST, 'audit', small.seller, small.buyer, small.logs];
  rows.push(['Library', small.count, '', await bench.rate(job, small.count, small.honest), '', '']);
  bench.report.table(
    'Auditing',
    "Each payment is in the seller's export, the buyer's export and a file of logs.",
    ['Interface', 'Payments', 'Cores', 'Payments per CPU s', 'Wall s', 'Peak MB'],
    rows,
  );

  const { report } = bench;
  const [scale, payments] = [1e6 / large.count, figure(large.count)];
  const million = `\`audit\` of a million payments${scale > 1 ? `, scaled from ${payments}` : ''}`;
  report.goal('`audit`, two cores against one', one.wall / two.wall, 'at least', 1.8);
  report.goal(`${million}: time`, two.wall * scale, 'at most', 90, ' s');
  // Memory does not scale from a smaller run, of which much is buffers of a fixed size.
  const memory = '`audit` of a million payments: memory';
  if (scale > 1) report.unmeasured(memory, 'it needs `--full`');
  else report.goal(memory, two.megabytes, 'at most', 1000, ' MB');
  report.goal('`audit`, CPU time of ten times the input', two.cpu / tenth.cpu, 'at most', 11);
}
