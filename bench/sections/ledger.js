// Filling a SQLite ledger from an export, and exporting it again.
import assert from 'node:assert/strict';
import { statSync } from 'node:fs';
import { RECEIPT, RUST } from '../support/bench.js';

/** @param {import('../support/bench.js').Bench} bench */
export async function ledger(bench) {
  const rows = [];
  for (const { seller, count } of await bench.bulkBooks()) {
    const [database, copy] = [`binary-${count}.db`, `library-${count}.db`];
    const imported = await bench.run([RECEIPT, 'ledger', 'import', database, '--from', seller]);
    const exported = await bench.run([RECEIPT, 'ledger', 'export', database]);
    assert.equal(statSync(bench.path('out')).size, statSync(bench.path(seller)).size);
    const importing = await bench.rate([RUST, 'import', copy, seller], count);
    const exporting = await bench.rate([RUST, 'export', copy], count);
    // GNU time counts in hundredths of a second, which a small export may not fill.
    const exportRate = exported.cpu < 0.05 ? '' : count / exported.cpu;
    rows.push(
      ['Import', count, count / imported.cpu, importing, imported.wall, imported.megabytes],
      ['Export', count, exportRate, exporting, exported.wall, exported.megabytes],
    );
  }
  bench.report.table(
    'The ledger',
    'On SQLite. The library holds each exported line in memory, and the binary also writes it to a file.',
    ['Work', 'Records', '`receipt ledger`, per CPU s', 'Library, per CPU s', 'Wall s', 'Peak MB'],
    rows,
  );
}
