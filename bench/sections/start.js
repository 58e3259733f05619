// One purchase from a cold start.
import { RECEIPT, signerFlags } from '../support/bench.js';

/** @param {import('../support/bench.js').Bench} bench */
export async function start(bench) {
  const books = await bench.books(1);
  const { settlement } = JSON.parse(bench.home.read(books.buyer));
  const receipt = JSON.stringify(settlement.extensions['offer-receipt'].info.receipt);
  const script = `
    import * as sdk from '${import.meta.resolve('@x402/extensions/offer-receipt')}';
    const { signer } = await sdk.verifyReceiptSignatureEIP712(${receipt});
    process.exitCode = ${JSON.stringify(books.signers)}.includes(signer) ? 0 : 1;`;

  /** @type {(runs: number, command: string[]) => Promise<[number, number, number]>} */
  const each = async (runs, command) => {
    const loop = `for _ in $(seq ${runs}); do "$@" || exit; done`;
    const { cpu, wall, megabytes } = await bench.run(['sh', '-c', loop, 'sh', ...command]);
    return [(cpu / runs) * 1000, (wall / runs) * 1000, megabytes];
  };
  const ours = await each(bench.count(1000), [
    RECEIPT,
    'verify',
    books.buyer,
    ...signerFlags(books),
  ]);
  const sdk = await each(5, [process.execPath, bench.home.write('verify.mjs', script)]);
  bench.report.table(
    'Cold start',
    'A new process for each purchase. The official SDK checks only the stock receipt.',
    ['Program', 'CPU ms', 'Wall ms', 'Peak MB'],
    [
      ['`receipt verify`', ...ours],
      ['Official SDK', ...sdk],
    ],
  );
  bench.report.goal('Cold start, against the official SDK', sdk[0] / ours[0], 'at least', 100);
}
