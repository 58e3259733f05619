// The official SDK's side of each measurement, in a process of its own. The jobs are those of the
// Rust half, and print the same JSON.
import { readFileSync } from 'node:fs';
import * as sdk from '@x402/extensions/offer-receipt';
import { wrapFetchWithPayment } from '@x402/fetch';
import { officialClient } from '../tests/support/buyers.js';
import { NETWORK } from '../tests/support/chain.js';
import { buyer, newSellerKey, payee } from '../tests/support/keys.js';
import { officialIssuer, startOfficialSeller } from '../tests/support/sellers.js';

/**
 * Prints the CPU time of the best of three passes, so that the compiler has warmed up.
 * @param {number} count
 * @param {(index: number) => Promise<unknown>} isRight
 * @param {number} [atOnce]
 */
async function timeEach(count, isRight, atOnce = 1) {
  const outcome = { right: 0, cpu: Number.POSITIVE_INFINITY };
  for (let pass = 0; pass < 3; pass++) {
    const start = process.cpuUsage();
    outcome.right = 0;
    const indexes = Array(count).keys();
    const work = async () => {
      for (const index of indexes) if (await isRight(index)) outcome.right += 1;
    };
    await Promise.all(Array.from({ length: atOnce }, work));
    const { user, system } = process.cpuUsage(start);
    outcome.cpu = Math.min(outcome.cpu, (user + system) / 1e6);
  }
  console.log(JSON.stringify(outcome));
}

/**
 * It gets its best case: the sellers' keys are resolved before the clock starts.
 * @param {string[]} signers
 * @returns {Promise<(receipt: sdk.SignedReceipt) => Promise<unknown>>}
 */
async function verifierOf(signers) {
  const dids = signers.filter((signer) => signer.startsWith('did:'));
  const keys = await Promise.all(dids.map((did) => sdk.extractPublicKeyFromKid(did)));
  return async (receipt) => {
    if (receipt.format === 'eip712') {
      return signers.includes((await sdk.verifyReceiptSignatureEIP712(receipt)).signer);
    }
    const [did] = String(sdk.extractJWSHeader(receipt.signature).kid).split('#');
    const key = keys[dids.indexOf(did)];
    return key && sdk.verifyReceiptSignatureJWS(receipt, key).catch(() => false);
  };
}

/** @type {Record<string, (...args: string[]) => Promise<void>>} */
const JOBS = {
  issue(algorithm, count) {
    const issuer = officialIssuer(newSellerKey(/** @type {any} */ (algorithm)));
    return timeEach(Number(count), async (n) => {
      const url = `https://api.example.com/report/${n}`;
      const transaction = `0x${String(n).padStart(64, '0')}`;
      return JSON.stringify(await issuer.issueReceipt(url, buyer.address, NETWORK, transaction));
    });
  },

  async verify(file, count, ...signers) {
    const [lines, verify] = [readFileSync(file, 'utf8').split('\n'), await verifierOf(signers)];
    return timeEach(Number(count), (n) => verify(JSON.parse(lines[n])));
  },

  async fetch(url, signer, count, atOnce) {
    const [pay, verify] = [
      wrapFetchWithPayment(fetch, officialClient()),
      await verifierOf([signer]),
    ];
    /** @param {number} n */
    const buy = async (n) => {
      const response = await pay(`${url}?n=${n}`);
      await response.arrayBuffer();
      const receipt = sdk.extractReceiptFromResponse(response);
      return receipt && verify(receipt);
    };
    return timeEach(Number(count), buy, Number(atOnce));
  },

  /** It sells until it is killed. `receipts` is `with` or `without`. */
  async serve(facilitator, payTo, receipts) {
    Object.assign(payee, { address: payTo });
    const key = receipts === 'with' ? newSellerKey() : undefined;
    const forever = /** @type {any} */ ({ after() {} });
    console.log((await startOfficialSeller(forever, { url: facilitator }, { key })).url);
  },
};

const [job, ...args] = process.argv.slice(2);
await JOBS[job](...args);
