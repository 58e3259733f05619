// Buying from the gate: the 402, the signing, the paid request and the check of its receipt.
import { newWallet } from '../../tests/support/keys.js';
import { RECEIPT, RUST, SDK } from '../support/bench.js';
import { Market } from '../support/market.js';

/** @param {import('../support/bench.js').Bench} bench */
export async function fetching(bench) {
  const market = await Market.open(bench);
  const [url, signer] = [`${(await market.binary()).url}/report`, market.key.id];
  const [many, few] = [bench.count(2000), bench.count(200)];
  const library = await bench.rate([RUST, 'fetch', url, signer, many, Market.newLedger()], many);
  const sdk = await bench.rate([...SDK, 'fetch', url, signer, few], few);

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
    'One purchase at a time, on loopback. Ours also keeps a durable ledger and checks the whole purchase.',
    ['Buyer', 'Purchases per CPU s', 'Wall ms each', 'Peak MB'],
    [
      ['Library', library, '', ''],
      ['`receipt fetch`, a process for each', few / cpu, milliseconds, megabytes],
      ['Official client, verifying the stock receipt', sdk, '', ''],
    ],
  );
  bench.report.goal('Buying, library, against the official client', library / sdk, 'at least', 10);
  bench.report.goal('One `receipt fetch`', milliseconds, 'at most', 50, ' ms');
}
