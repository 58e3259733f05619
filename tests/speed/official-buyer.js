// The official fetch client, buying as the `buy_many` example does and checking each receipt.
import assert from 'node:assert/strict';
import * as sdk from '@x402/extensions/offer-receipt';
import { wrapFetchWithPayment } from '@x402/fetch';
import { officialClient } from '../support/buyers.js';

const [url, sellerKey, count, atOnce] = process.argv.slice(2);
const paidFetch = wrapFetchWithPayment(fetch, officialClient());

/**
 * @param {number} times
 * @returns {Promise<void>}
 */
async function buyMany(times) {
  let left = times;
  const worker = async () => {
    while (left-- > 0) {
      const response = await paidFetch(url);
      await response.arrayBuffer();
      const receipt = sdk.extractReceiptFromResponse(response);
      assert.ok(receipt && sdk.isEIP712SignedReceipt(receipt));
      assert.equal((await sdk.verifyReceiptSignatureEIP712(receipt)).signer, sellerKey);
    }
  };
  await Promise.all(Array.from({ length: Number(atOnce) }, worker));
}

// Starting and warming up are not counted against it.
await buyMany(Number(count));
const before = process.cpuUsage();
await buyMany(Number(count));
const { user, system } = process.cpuUsage(before);
console.log((user + system) / 1e6);
