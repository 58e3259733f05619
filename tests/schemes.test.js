// The hook binds every kind of payment that the official client signs. The seller here only claims
// to settle, since the local chain has no Permit2: what is tested is the digest.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { toHex } from 'viem';
import { assertBound } from './support/bound.js';
import { buy, toHeader } from './support/buyers.js';
import { NETWORK, USDC, USDC_EXTRA } from './support/chain.js';
import { buyer, newSellerKey, newWallet, payee } from './support/keys.js';
import { assertReport, Home } from './support/receipt.js';
import { startService } from './support/sellers.js';

const common = { asset: USDC, payTo: payee.address, maxTimeoutSeconds: 300 };
const permit2 = { assetTransferMethod: 'permit2', facilitatorAddress: newWallet().address };
const v2 = (scheme, extra) => ({ ...common, scheme, network: NETWORK, amount: '1000', extra });
const v1 = {
  ...common,
  scheme: 'exact',
  network: 'base',
  maxAmountRequired: '1000',
  extra: USDC_EXTRA,
};

const cases = {
  'x402 v1': { x402Version: 1, terms: v1, expected: ['eip3009', '1000'] },
  'Permit2 exact': { terms: v2('exact', permit2), expected: ['permit2', '1000'] },
  'Permit2 upto': { terms: v2('upto', permit2), amount: '417', expected: ['permit2', '417'] },
  'Permit2 upto, free': { terms: v2('upto', permit2), amount: '0', expected: ['permit2', '0'] },
};

for (const [name, { x402Version = 2, terms, amount, expected }] of Object.entries(cases)) {
  test(name, async (t) => {
    const upstream = await startService(t, (request, response, next) => {
      if (!request.get('payment-signature') && !request.get('x-payment')) {
        const challenge = { x402Version, resource: { url: request.url }, accepts: [terms] };
        if (x402Version === 2) response.set('payment-required', toHeader(challenge));
        return response.status(402).json(challenge);
      }
      const transaction = amount === '0' ? '' : toHex(randomBytes(32));
      const { network } = terms;
      const settlement = { success: true, transaction, network, payer: buyer.address, amount };
      response.set(`${x402Version === 1 ? 'x-' : ''}payment-response`, toHeader(settlement));
      next();
    });
    const [home, key] = [new Home(t), newSellerKey()];
    const { evidence } = await buy(`${(await home.serve({ key, upstream })).url}/report`);
    const receipt = await assertBound(evidence, key);
    assert.deepEqual([receipt.authorizationMethod, receipt.amount], expected);
    assertReport(await home.verify(evidence, '--signer', key.id), 'verified', { request: 'ok' });
  });
}
