// Making receipts.
import { ALGORITHMS } from '../../tests/support/keys.js';
import { RUST, SDK } from '../support/bench.js';

/** @param {import('../support/bench.js').Bench} bench */
export async function issue(bench) {
  const rows = [];
  for (const algorithm of ALGORITHMS) {
    const count = bench.count(2000);
    /** @param {string} who */
    const job = (who) => () =>
      bench.rate([RUST, 'issue', who, algorithm.toLowerCase(), count], count);
    const { bound, stock, r402, bare } = await bench.best({
      bound: job('bound'),
      stock: job('stock'),
      r402: job('r402'),
      bare: job('bare'),
    });
    const sdk = await bench.rate([...SDK, 'issue', algorithm, count / 2], count / 2);
    rows.push([algorithm, bound, stock, sdk, r402, bare]);
  }
  bench.report.table(
    'Issuing',
    'Receipts per CPU second. The peers issue only stock receipts.',
    ['Format', 'Library, bound', 'Library, stock', 'Official SDK', 'r402', 'Bare signature'],
    rows,
  );
}
