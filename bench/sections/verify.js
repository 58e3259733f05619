// Verifying in bulk: stock receipts, which the peers can verify too, and whole purchases.
import { appendFileSync, statSync, writeFileSync } from 'node:fs';
import { toHeader } from '../../tests/support/buyers.js';
import { ALGORITHMS } from '../../tests/support/keys.js';
import { RECEIPT, RUST, SDK, signerFlags } from '../support/bench.js';
import { figure } from '../support/report.js';

/** @typedef {import('../support/bench.js').Bench} Bench */
/** @typedef {import('../support/bench.js').Books} Books */
/** @typedef {import('../support/bench.js').Input} Input */

/** @type {Record<string, { sdk?: number, r402?: number }>} */
const GOALS = { eip712: { sdk: 40, r402: 4 }, ES256: { sdk: 2, r402: 4 }, EdDSA: { sdk: 3 } };

/** @param {Bench} bench */
export async function verify(bench) {
  const rows = [];
  for (const algorithm of ALGORITHMS) {
    const name = algorithm.toLowerCase();
    /** @type {(file: string, count: number) => Promise<Input>} */
    const write = (file, count) => bench.json([RUST, 'receipts', name, count, file]);
    const all = await write('all.jsonl', Math.max(bench.count(15_000), 5000));
    // The peers are slower, and get fewer.
    const some = await write('some.jsonl', bench.count(2000));
    const command = [RECEIPT, 'verify', 'all.jsonl', '--require', 'signer', ...signerFlags(all)];
    /** @type {(who: string, file: string, input: Input) => () => Promise<number>} */
    const job =
      (who, file, { count, honest }) =>
      () =>
        bench.rate([RUST, 'verify-receipts', who, name, file], count, honest);
    const { binary, library, r402, bare } = await bench.best({
      binary: async () => all.count / (await bench.verify(command, all)).cpu,
      library: job('library', 'all.jsonl', all),
      r402: job('r402', 'some.jsonl', some),
      bare: () => bareRate(bench, name),
    });
    const few = await write('few.jsonl', bench.count(algorithm === 'eip712' ? 400 : 3000));
    const sdk = await bench.rate(
      [...SDK, 'verify', 'few.jsonl', few.count, ...few.signers],
      few.count,
      few.honest,
    );
    rows.push([algorithm, binary, library, sdk, r402, bare]);

    const [work, goals] = [`Bulk \`verify\`, stock ${algorithm}`, GOALS[algorithm]];
    if (goals?.sdk)
      bench.report.goal(`${work}, against the official SDK`, binary / sdk, 'at least', goals.sdk);
    if (goals?.r402)
      bench.report.goal(`${work}, against r402`, binary / r402, 'at least', goals.r402);
    if (algorithm === 'EdDSA')
      overhead(bench, `${work}, time over bare \`verify_strict\``, bare, binary);
  }
  bench.report.table(
    'Verifying stock receipts',
    'Receipts per CPU second.',
    ['Format', '`receipt verify`', 'Library', 'Official SDK', 'r402', 'Bare signature'],
    rows,
  );
}

/** @param {Bench} bench */
export async function purchases(bench) {
  const [small, large] = await bench.bulkBooks();
  const heavy = await bench.books(bench.count(2300), 64 << 10);
  const trustFlags = ['--trust', writeTrustFile(bench, small.signers)];
  /** @type {(books: Books, flags?: string[]) => string[]} */
  const command = (books, flags = signerFlags(books)) => [RECEIPT, 'verify', books.buyer, ...flags];
  /** @type {(books: Books) => Promise<number>} */
  const inLibrary = ({ buyer, count, honest }) =>
    bench.rate([RUST, 'verify-purchases', buyer], count, honest);
  const { binary, library, signature } = await bench.best({
    binary: async () => small.count / (await bench.verify(command(small), small)).cpu,
    library: () => inLibrary(small),
    signature: () => bareRate(bench, 'eip712'),
  });
  const bare = signature / 2;

  /** @type {import('../support/report.js').Row[]} */
  const rows = [];
  /** @type {(what: string, command: string[], input: Books, library?: number) => Promise<import('../support/bench.js').Usage>} */
  const row = async (what, command, input, library) => {
    const usage = await bench.verify(command, input);
    const size = statSync(bench.path(input.buyer)).size / 1e6;
    rows.push([
      what,
      input.count,
      size,
      input.count / usage.cpu,
      library ?? '',
      usage.wall,
      usage.megabytes,
    ]);
    return usage;
  };
  await row('Evidence', command(small), small, library);
  const one = await row('Evidence, one core', ['taskset', '-c', '0', ...command(large)], large);
  const two = await row('Evidence, two cores', ['taskset', '-c', '0,1', ...command(large)], large);
  const listed = await row(
    'Evidence, two cores, 10,000 trusted origins',
    ['taskset', '-c', '0,1', ...command(large, trustFlags)],
    large,
  );
  await row('Evidence, 64 KB answers', command(heavy), heavy, await inLibrary(heavy));
  const har = await writeHar(bench, heavy);
  const fromHar = await row('HAR, 64 KB answers', command(har), har);
  bench.report.table(
    'Verifying whole purchases',
    `Each has an EIP-712 bound receipt and the buyer's authorization. Their two bare signature checks run at ${figure(bare)} purchases per CPU second.`,
    [
      'Input',
      'Purchases',
      'MB',
      '`receipt verify`, per CPU s',
      'Library, per CPU s',
      'Wall s',
      'Peak MB',
    ],
    rows,
  );

  overhead(bench, 'A whole purchase, `verify`, time over its two bare signatures', bare, binary);
  overhead(bench, 'A whole purchase, library, time over its two bare signatures', bare, library);
  overhead(bench, '`verify`, time added by 10,000 trusted origins', listed.cpu, two.cpu, 5);
  bench.report.goal('`verify`, two cores against one', one.wall / two.wall, 'at least', 1.8);
  bench.report.goal(
    `\`verify\`, memory for ${figure(large.count)} purchases`,
    two.megabytes,
    'at most',
    64,
    ' MB',
  );
  bench.report.goal('`verify`, memory for the HAR', fromHar.megabytes, 'at most', 200, ' MB');
}

/**
 * @param {Bench} bench
 * @param {string} algorithm
 * @returns {Promise<number>}
 */
function bareRate(bench, algorithm) {
  const count = bench.count(10_000);
  return bench.rate([RUST, 'bare-verify', algorithm, count], count);
}

/**
 * A goal that `more` exceeds `less` by at most `percent`.
 * @param {Bench} bench
 * @param {string} work
 * @param {number} more
 * @param {number} less
 * @param {number} [percent]
 */
function overhead(bench, work, more, less, percent = 25) {
  bench.report.goal(work, (more / less - 1) * 100, 'at most', percent, '%');
}

/**
 * A trust file of 10,000 origins, the sellers' among them.
 * @param {Bench} bench
 * @param {string[]} signers
 * @returns {string}
 */
function writeTrustFile(bench, signers) {
  const origins = Array.from({ length: 10_000 }, (_, n) => {
    const key = signers[n] ?? `0x${String(n).padStart(40, '0')}`;
    const keys = [{ key, source: 'manual', addedAt: '2026-01-01T00:00:00Z' }];
    return { origin: `https://api${n}.example.com`, keys };
  });
  return bench.home.write('trust.json', { trust: 1, origins });
}

/**
 * The same books with the buyer's side as a browser would save it.
 * @param {Bench} bench
 * @param {Books} books
 * @returns {Promise<Books>}
 */
async function writeHar(bench, books) {
  const [name, path] = ['buyer.har', bench.path('buyer.har')];
  writeFileSync(path, '{"log":{"version":"1.2","entries":[');
  let separator = '';
  for await (const line of bench.lines(books.buyer)) {
    const { request, payment, settlement, response } = JSON.parse(line);
    const entry = {
      request: {
        method: request.method,
        url: request.url,
        headers: [{ name: 'payment-signature', value: toHeader(payment) }],
        postData: { mimeType: 'application/json', text: atob(request.body) },
      },
      response: {
        status: response.status,
        headers: [{ name: 'payment-response', value: toHeader(settlement) }],
        content: { encoding: 'base64', text: response.body },
      },
    };
    appendFileSync(path, separator + JSON.stringify(entry));
    separator = ',';
  }
  appendFileSync(path, ']}}');
  return { ...books, buyer: name };
}
