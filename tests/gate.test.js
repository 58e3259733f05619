// The official client buys from the gate, which settles through the official facilitator.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { verifyReceiptMatchesOffer } from '@x402/extensions/offer-receipt';
import { assertBound, boundReceiptOf } from './support/bound.js';
import { buy, fromHeaders, officialClient, toHeader } from './support/buyers.js';
import { Chain } from './support/chain.js';
import { startFacilitator } from './support/facilitator.js';
import { ALGORITHMS, buyer, newSellerKey, newWallet, payee } from './support/keys.js';
import { eventually } from './support/lifetime.js';
import { assertReport, Home } from './support/receipt.js';
import { assertSchema } from './support/schemas.js';
import { startService } from './support/sellers.js';
import { assertOffer, assertStockReceipt } from './support/stock.js';

async function startGate(t, key = newSellerKey()) {
  const [home, chain, upstream] = [new Home(t), await Chain.start(t), await startService(t)];
  const facilitator = await startFacilitator(t, chain);
  const { url } = await home.serve({ key, upstream, gate: { facilitator, chain } });
  const takings = () => chain.balanceOf(payee.address);
  return { home, chain, facilitator, upstream, key, takings, url: `${url}/report` };
}

/** Sends a payment that is already signed, which the official client never does. */
async function spend(url, payment) {
  const name = payment.x402Version === 1 ? 'x-payment' : 'payment-signature';
  const response = await fetch(url, { headers: { [name]: toHeader(payment) } });
  return {
    evidence: 1,
    request: { method: 'GET', url, body: '' },
    payment,
    settlement: fromHeaders(response.headers, 'payment-response', 'x-payment-response'),
    response: {
      status: response.status,
      body: Buffer.from(await response.arrayBuffer()).toString('base64'),
    },
  };
}

for (const algorithm of ALGORITHMS) {
  test(`${algorithm}: we, viem and the SDK all accept the offer and the receipts`, async (t) => {
    const { home, chain, key, takings, url } = await startGate(t, newSellerKey(algorithm));
    const { response, evidence } = await buy(`${url}?city=oslo`, { method: 'POST', body: 'ø' });
    assert.equal(await takings(), 1000n);
    await assertBound(evidence, key);
    const offer = await assertOffer(evidence.challenge, key);
    const stock = await assertStockReceipt(response, key);
    assert.ok(verifyReceiptMatchesOffer(stock, offer, [buyer.address]));

    const flags = ['--signer', key.id, ...chain.rpcFlag];
    const report = await home.verify(evidence, ...flags);
    assert.deepEqual(
      new Set(Object.values(report.checks).map(({ code }) => code)),
      new Set(['ok']),
    );
    const [record] = await home.lines('ledger', 'export', 'ledger.db');
    assertSchema('evidence', record);
    assert.deepEqual(boundReceiptOf(record), boundReceiptOf(evidence));
  });
}

test('an x402 v1 client pays the challenge in the body', async (t) => {
  const { home, key, takings, url } = await startGate(t);
  const payment = await officialClient().createPaymentPayload(await (await fetch(url)).json());
  assert.equal(payment.x402Version, 1);
  const evidence = await spend(url, payment);
  assert.equal(await takings(), 1000n);
  await assertBound(evidence, key);
  assertReport(await home.verify(evidence, '--signer', key.id), 'verified');
});

test('an empty wallet is refused before the service runs', async (t) => {
  const { facilitator, upstream, url } = await startGate(t);
  const { response } = await buy(url, {}, officialClient(newWallet()));
  assert.deepEqual([response.status, upstream.runs, facilitator.calls], [402, 0, ['verify']]);
});

test('a payment is replayed for its buyer, and not for whoever reads it off the chain', async (t) => {
  const { upstream, takings, url } = await startGate(t);
  const { evidence } = await buy(url);
  const again = await spend(url, evidence.payment);
  assert.deepEqual(again.response, evidence.response);
  assert.deepEqual(boundReceiptOf(again), boundReceiptOf(evidence));
  const copied = await spend(url, { ...evidence.payment, extensions: undefined });
  assert.deepEqual([copied.response.status, upstream.runs, await takings()], [409, 1, 1000n]);
});

test('a buyer who signs again under its key is charged once', async (t) => {
  const { home, upstream, key, takings, url } = await startGate(t);
  const init = { headers: { 'idempotency-key': crypto.randomUUID() } };
  const [first, second] = [await buy(url, init), await buy(url, init)].map((it) => it.evidence);
  assert.deepEqual([second.response, upstream.runs, await takings()], [first.response, 1, 1000n]);
  assertReport(await home.verify(second, '--signer', key.id), 'unproven', { payment: 'replayed' });
});

test('when the reply to a settlement is lost, the chain releases the answer', async (t) => {
  const { facilitator, upstream, key, takings, url } = await startGate(t);
  facilitator.intercept.settle = async (perform, response) => {
    await perform();
    response.destroy();
  };
  const { response, evidence } = await buy(url);
  assert.deepEqual([response.status, (await response.json()).charged], [502, 'unknown']);
  const delivered = await eventually('the answer', async () => {
    const retry = await spend(url, evidence.payment);
    assert.notEqual(retry.response.status, 402);
    return retry.response.status === 200 && retry;
  });
  await assertBound(delivered, key);
  assert.deepEqual([upstream.runs, await takings()], [1, 1000n]);
});
