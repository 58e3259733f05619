// The official SDK as the judge of the offers and stock receipts that we sign.
import assert from 'node:assert/strict';
import * as sdk from '@x402/extensions/offer-receipt';

/** @typedef {import('./keys.js').SellerKey} SellerKey */

/**
 * Asserts that `key` signed the stock receipt of a paid answer.
 * @param {Response} response
 * @param {SellerKey} key
 * @returns {Promise<sdk.SignedReceipt>}
 */
export async function assertStockReceipt(response, key) {
  const receipt = sdk.extractReceiptFromResponse(response);
  assert.ok(receipt, 'there is no stock receipt');
  if (receipt.format === 'eip712') {
    assert.equal((await sdk.verifyReceiptSignatureEIP712(receipt)).signer, key.id);
  } else {
    assert.equal(sdk.extractJWSHeader(receipt.signature).kid, key.jws?.kid);
    await sdk.verifyReceiptSignatureJWS(receipt);
  }
  return receipt;
}

/**
 * Asserts that `key` signed the one offer of a challenge, and that it is of the terms for sale.
 * @param {import('@x402/core/types').PaymentRequired} challenge
 * @param {SellerKey} key
 * @returns {Promise<sdk.DecodedOffer>}
 */
export async function assertOffer(challenge, key) {
  const [offer, ...others] = sdk.extractOffersFromPaymentRequired(challenge);
  assert.deepEqual(others, []);
  if (offer.format === 'eip712') {
    assert.equal((await sdk.verifyOfferSignatureEIP712(offer)).signer, key.id);
  } else {
    assert.equal(sdk.extractJWSHeader(offer.signature).kid, key.jws?.kid);
    await sdk.verifyOfferSignatureJWS(offer);
  }
  assert.equal(
    sdk.findAcceptsObjectFromSignedOffer(offer, challenge.accepts),
    challenge.accepts[0],
  );
  return sdk.decodeSignedOffers([offer])[0];
}
