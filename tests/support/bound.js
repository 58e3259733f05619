// A second verifier of bound receipts, written from the specification on viem and OpenSSL.
import assert from 'node:assert/strict';
import { createHash, verify } from 'node:crypto';
import { createRequire } from 'node:module';
import { getAddress, hashTypedData, recoverAddress, toHex } from 'viem';
import { NETWORK, USDC } from './chain.js';
import { assertSchema, readSpec } from './schemas.js';

/** @typedef {import('./buyers.js').Json} Json */

/** @type {(value: unknown) => string} RFC 8785. */
export const canonicalize = createRequire(import.meta.url)('canonicalize');

/**
 * @param {string | Uint8Array} data
 * @returns {string}
 */
export const sha256 = (data) => `0x${createHash('sha256').update(data).digest('hex')}`;

// The type comes from the page itself, so that the page cannot drift from the code.
const [, members] = /^BoundReceipt\((.*)\)$/m.exec(readSpec('bound-receipt.md')) ?? [];
const BoundReceipt = String(members)
  .split(',')
  .map((member) => member.split(' '))
  .map(([type, name]) => ({ name, type }));

/**
 * @param {Json} payload
 * @returns {import('viem').Hex}
 */
export const digestOf = (payload) =>
  hashTypedData({
    domain: { name: 'x402 bound receipt', version: '1', chainId: 1 },
    types: { BoundReceipt },
    primaryType: 'BoundReceipt',
    message: payload,
  });

/**
 * @param {Json} evidence
 * @returns {Json | undefined} The envelope of its bound receipt.
 */
export const boundReceiptOf = ({ settlement }) =>
  settlement?.extensions?.['bound-receipt']?.info.receipt;

/**
 * Asserts that `key` signed the envelope, and returns its payload.
 * @param {Json | undefined} envelope
 * @param {Pick<import('./keys.js').SellerKey, 'id' | 'publicKey'>} key
 * @returns {Promise<Json>}
 */
async function open(envelope, { id, publicKey }) {
  assert.ok(envelope, 'there is no bound receipt');
  assertSchema('bound-receipt', envelope);
  const { payload, signature } = envelope;
  if (!publicKey) {
    assert.equal(await recoverAddress({ hash: digestOf(payload), signature }), id);
    return payload;
  }
  const parts = String(signature).split('.');
  const [header, text, bytes] = parts.map((part) => Buffer.from(part, 'base64url'));
  const hash = publicKey.asymmetricKeyType === 'ec' ? 'sha256' : null;
  const input = Buffer.from(parts.slice(0, 2).join('.'));
  assert.ok(verify(hash, input, { key: publicKey, dsaEncoding: 'ieee-p1363' }, bytes));
  const claims = JSON.parse(String(text));
  assertSchema('bound-receipt', JSON.parse(String(header)), 'jwsHeader');
  assertSchema('bound-receipt', claims, 'payload');
  assert.equal(String(text), canonicalize(claims));
  return claims;
}

/**
 * Asserts that the receipt in `evidence` is by `key`, and states exactly that purchase of USDC.
 * @param {Json} evidence
 * @param {Pick<import('./keys.js').SellerKey, 'id' | 'publicKey'>} key
 * @returns {Promise<Json>} The receipt's payload.
 */
export async function assertBound(evidence, key) {
  const { request, payment, settlement, response } = evidence;
  const { authorization, permit2Authorization: permit, signature } = payment.payload;
  const { from, nonce } = authorization ?? permit;
  const [asked, answer] = [request, response].map(({ body }) => Buffer.from(body, 'base64'));
  const receipt = await open(boundReceiptOf(evidence), key);
  const { issuedAt, operationId, authorizationHash, responseHashEncoding } = receipt;

  // Only the digest that the buyer really signed recovers to the buyer.
  assert.equal(await recoverAddress({ hash: authorizationHash, signature }), getAddress(from));
  assert.deepEqual(receipt, {
    version: 1,
    network: NETWORK,
    resourceUrl: request.url.split('?')[0],
    payer: getAddress(from),
    issuedAt,
    transaction: settlement.transaction,
    scheme: (payment.accepted ?? payment).scheme,
    asset: USDC,
    payTo: (authorization ?? permit.witness).to,
    amount: settlement.amount ?? authorization?.value ?? permit.permitted.amount,
    operationId,
    authorizationMethod: authorization ? 'eip3009' : 'permit2',
    nonce: toHex(BigInt(nonce), { size: 32 }),
    authorizationHash,
    requestHash: sha256(
      canonicalize({ bodyHash: sha256(asked), method: request.method, url: request.url }),
    ),
    status: response.status,
    responseHash: sha256(
      responseHashEncoding === 'jcs' ? canonicalize(JSON.parse(String(answer))) : answer,
    ),
    responseHashEncoding,
  });
  return receipt;
}
