// Buying from the gate: the 402, the signing, the paid request and the check of its receipt.
import { newWallet } from '../../tests/support/keys.js';
import { RECEIPT, RUST, SDK } from '../support/bench.js';
import { Market } from '../support/market.js';

/** @param {import('../support/bench.js').Bench} bench */
export async function fetching(bench) {
  const market = await Market.open(bench);
  const [url, signer] = [`${(await market.binary()).url}/report`, market.key.id];
  const [many, few] = [bench.count(2000), bench.count(400)];
  const rows = [];
  for (const atOnce of [1, 16]) {
    const library = await bench.rate(
      [RUST, 'fetch', url, signer, many, atOnce, Market.newLedger()],
      many,
    );
    const sdk = await bench.rate([...SDK, 'fetch', url, signer, few, atOnce], few);
    rows.push(
      ['Library', atOnce, library, '', ''],
      ['Official client, verifying the stock receipt', atOnce, sdk, '', ''],
    );
    bench.report.goal(
      `Buying, ${atOnce} at a time, against the official client`,
      library / sdk,
      'at least',
      10,
    );
  }

  const wallet = bench.home.write('wallet.key', newWallet().secret);
  const flags = ['--wallet', wallet, '--max-price', '0.001', '--signer', signer];
  const strictly = ['--require', 'authorization,payment,request,response'];
  const loop = `for n in $(seq ${few}); do "$@" "${url}?n=$n" || exit; done`;
  const { cpu, wall, megabytes } = await bench.run([
    'sh',
    '-c',
    loop,
    'sh',
    RECEIPT,
    'fetch',
    ...flags,
    ...strictly,
  ]);
  const milliseconds = (wall / few) * 1000;

  bench.report.table(
    'Buying',
    'On loopback. Ours also keeps a durable ledger and checks the whole purchase.',
    ['Buyer', 'At a time', 'Purchases per CPU s', 'Wall ms each', 'Peak MB'],
    [...rows, ['`receipt fetch`, a process for each', 1, few / cpu, milliseconds, megabytes]],
  );
  bench.report.goal('One `receipt fetch`', milliseconds, 'at most', 50, ' ms');
}
