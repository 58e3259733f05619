// We check what the official SDK signs.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { buy } from './support/buyers.js';
import { authorize, Chain } from './support/chain.js';
import { startFacilitator } from './support/facilitator.js';
import { ALGORITHMS, newSellerKey, payee } from './support/keys.js';
import { assertReport, Home } from './support/receipt.js';
import { officialIssuer, startOfficialSeller } from './support/sellers.js';

async function purchase(t, options) {
  const chain = await Chain.start(t);
  const seller = await startOfficialSeller(t, await startFacilitator(t, chain), options);
  const { evidence } = await buy(`${seller.url}/report?city=oslo`);
  assert.equal(await chain.balanceOf(payee.address), 1000n);
  return { chain, evidence, home: new Home(t) };
}

for (const algorithm of ALGORITHMS) {
  test(`${algorithm}: the SDK's offer and receipt are authentic, and bind nothing`, async (t) => {
    const key = newSellerKey(algorithm);
    const { evidence, home } = await purchase(t, { key });
    assertReport(await home.verify(evidence, '--signer', key.id), 'unproven', {
      signature: 'ok',
      signer: 'ok',
      authorization: 'ok',
      offer: 'ok',
      payment: 'not_bound',
      response: 'not_bound',
    });

    const { offers } = evidence.challenge.extensions['offer-receipt'].info;
    const { receipt } = evidence.settlement.extensions['offer-receipt'].info;
    for (const envelope of [offers[0], receipt]) {
      const by = (signer) => home.verify(envelope, '--signer', signer.id, '--require', 'signer');
      assertReport(await by(key), 'verified');
      assertReport(await by(newSellerKey(algorithm)), 'failed', { signer: 'wrong_signer' });
    }
  });
}

test('the chain ties a stock receipt that names its transaction to one payment', async (t) => {
  const key = newSellerKey();
  const { chain, evidence, home } = await purchase(t, { key });
  // The Express seller leaves `transaction` empty even with `includeTxHash`, so its issuer is asked.
  const { payer, network, transaction, extensions } = evidence.settlement;
  const naming = officialIssuer(key).issueReceipt(
    evidence.request.url,
    payer,
    network,
    transaction,
  );
  extensions['offer-receipt'].info.receipt = await naming;
  const flags = ['--signer', key.id, '--require', 'payment,settlement', ...chain.rpcFlag];
  assertReport(await home.verify(evidence, ...flags), 'verified');

  evidence.payment.payload = await authorize();
  await chain.settle(evidence.payment.payload);
  assertReport(await home.verify(evidence, ...flags), 'failed', { payment: 'other_payment' });
});

test('a seller without receipts leaves the purchase unproven', async (t) => {
  const { chain, evidence, home } = await purchase(t);
  assertReport(await home.verify(evidence, ...chain.rpcFlag), 'unproven', {
    signature: 'no_receipt',
    authorization: 'ok',
    settlement: 'ok',
  });
});
