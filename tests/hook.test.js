// The official client buys from the official seller through `receipt serve`, on a real chain.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib';
import { assertBound, boundReceiptOf } from './support/bound.js';
import { buy } from './support/buyers.js';
import { Chain } from './support/chain.js';
import { startFacilitator } from './support/facilitator.js';
import { ALGORITHMS, newSellerKey, payee } from './support/keys.js';
import { eventually } from './support/lifetime.js';
import { assertReport, Home } from './support/receipt.js';
import { assertSchema } from './support/schemas.js';
import { startOfficialSeller } from './support/sellers.js';
import { assertStockReceipt } from './support/stock.js';

async function startHook(t, { key = newSellerKey(), innerKey, settings } = {}) {
  const [home, chain] = [new Home(t), await Chain.start(t)];
  const facilitator = await startFacilitator(t, chain);
  const upstream = await startOfficialSeller(t, facilitator, { key: innerKey });
  const { url } = await home.serve({ key, upstream, settings });
  return { home, chain, facilitator, upstream, key, url: `${url}/report` };
}

async function onlyRecord(home) {
  const exported = async () => (await home.run('ledger', 'export', 'ledger.db')).stdout;
  const record = JSON.parse(await eventually('a record', exported));
  assertSchema('evidence', record);
  return record;
}

for (const algorithm of ALGORITHMS) {
  test(`${algorithm}: we, viem and the SDK all accept the receipts of a sale`, async (t) => {
    const { home, chain, key, url } = await startHook(t, { key: newSellerKey(algorithm) });
    const { response, evidence } = await buy(`${url}?city=troms%C3%B8`, {
      method: 'POST',
      body: 'ø',
    });
    assert.equal(await chain.balanceOf(payee.address), 1000n);
    await assertBound(evidence, key);
    await assertStockReceipt(response, key);

    const flags = ['--signer', key.id, ...chain.rpcFlag];
    const proven = { request: 'ok', settlement: 'ok' };
    assertReport(await home.verify(evidence, ...flags), 'verified', proven);

    // The seller's record keeps only a hash of the answer.
    const record = await onlyRecord(home);
    assertReport(await home.verify(record, ...flags), 'unproven', { response: 'not_supplied' });
    const answer = home.write('answer', Buffer.from(await response.arrayBuffer()));
    assertReport(await home.verify(record, '--response', answer, ...flags), 'verified', proven);
  });
}

test('two identical purchases get receipts that cannot be swapped', async (t) => {
  const { home, upstream, key, url } = await startHook(t);
  upstream.handler = (_, response) => response.send('the same');
  const [first, second] = [await buy(url), await buy(url)].map(({ evidence }) => evidence);
  const swapped = { ...first, settlement: second.settlement };
  assertReport(await home.verify(swapped, '--signer', key.id), 'failed', {
    payment: 'other_payment',
    response: 'ok',
  });
});

test("the seller's own offer and stock receipt pass through", async (t) => {
  const innerKey = newSellerKey();
  const { home, key, url } = await startHook(t, { innerKey });
  const { response, evidence } = await buy(url);
  await assertBound(evidence, key);
  await assertStockReceipt(response, innerKey);
  assertReport(await home.verify(evidence, '--signer', key.id), 'verified');
});

test('a compressed answer is hashed as the client decodes it', async (t) => {
  const { upstream, key, url } = await startHook(t);
  const codings = { gzip: gzipSync, deflate: deflateSync, br: brotliCompressSync };
  for (const [coding, compress] of Object.entries(codings)) {
    upstream.handler = (_, response) =>
      response.set('content-encoding', coding).send(compress('snø'));
    const { response, evidence } = await buy(url, { headers: { 'accept-encoding': coding } });
    assert.equal(await response.text(), 'snø');
    await assertBound(evidence, key);
  }
});

test("a jcs hash is JavaScript's canonical form", async (t) => {
  const { upstream, key, url } = await startHook(t, { settings: 'response_hash = "jcs"' });
  const body =
    '{ "\u{fb33}": [1E21, -0, 0.000001, 1e-7, 4.50], "😀": "\\u007f\\u2028\\/", "10": 1, "9": 2 }';
  upstream.handler = (_, response) => response.type('json').send(body);
  const receipt = await assertBound((await buy(url)).evidence, key);
  assert.equal(receipt.responseHashEncoding, 'jcs');
});

test("a lost reply is recorded as unknown, although the seller's 402 says unpaid", async (t) => {
  const { home, chain, facilitator, url } = await startHook(t);
  facilitator.intercept.settle = async (perform, response) => {
    await perform();
    response.destroy();
  };
  const { response, evidence } = await buy(url);
  assert.deepEqual([response.status, boundReceiptOf(evidence)], [402, undefined]);
  assert.equal(await chain.balanceOf(payee.address), 1000n);
  const record = await onlyRecord(home);
  assert.equal(record.state, 'unknown');
  assertReport(await home.verify(record, ...chain.rpcFlag), 'unproven', { settlement: 'ok' });
});
