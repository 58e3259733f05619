// Throwaway keys. They are random, so no run can depend on one key's luck.
import { createPublicKey, ECDH, generateKeyPairSync, sign } from 'node:crypto';
import { base58 } from '@scure/base';
import { generatePrivateKey, privateKeyToAccount } from 'viem/accounts';

/** @typedef {import('viem').PrivateKeyAccount & { secret: string }} Wallet */

/**
 * @typedef {object} SellerKey
 * @property {string} id What `--signer` takes.
 * @property {string} secret The text of its key file.
 * @property {Wallet} [wallet] Signs EIP-712.
 * @property {import('@x402/extensions/offer-receipt').JWSSigner} [jws] Signs JWS.
 * @property {import('node:crypto').KeyObject} [publicKey] Checks JWS.
 */

/** @typedef {(typeof ALGORITHMS)[number]} Algorithm */

export const ALGORITHMS = /** @type {const} */ (['eip712', 'EdDSA', 'ES256', 'ES256K']);

/** OpenSSL's name for each JWS curve, and its multicodec prefix in a `did:key`. */
const CURVES = {
  EdDSA: { namedCurve: undefined, prefix: 'ed01' },
  ES256: { namedCurve: 'prime256v1', prefix: '8024' },
  ES256K: { namedCurve: 'secp256k1', prefix: 'e701' },
};

/** @returns {Wallet} */
export function newWallet() {
  const secret = generatePrivateKey();
  return { ...privateKeyToAccount(secret), secret };
}

export const buyer = newWallet();
export const payee = newWallet();

/**
 * @param {Algorithm} [algorithm]
 * @returns {SellerKey}
 */
export function newSellerKey(algorithm = 'eip712') {
  if (algorithm === 'eip712') {
    const wallet = newWallet();
    return { id: wallet.address, secret: wallet.secret, wallet };
  }
  const { namedCurve, prefix } = CURVES[algorithm];
  const { privateKey } = namedCurve
    ? generateKeyPairSync('ec', { namedCurve })
    : generateKeyPairSync('ed25519');
  const publicKey = createPublicKey(privateKey);
  const spki = publicKey.export({ type: 'spki', format: 'der' });
  const point = namedCurve
    ? ECDH.convertKey(spki.subarray(-65), namedCurve, undefined, 'hex', 'compressed')
    : spki.subarray(-32).toString('hex');
  const multibase = `z${base58.encode(Buffer.from(`${prefix}${point}`, 'hex'))}`;
  const signing = { key: privateKey, dsaEncoding: /** @type {const} */ ('ieee-p1363') };
  return {
    id: `did:key:${multibase}`,
    secret: String(privateKey.export({ type: 'pkcs8', format: 'pem' })),
    publicKey,
    jws: {
      format: 'jws',
      algorithm,
      kid: `did:key:${multibase}#${multibase}`,
      sign: async (input) =>
        sign(namedCurve ? 'sha256' : null, input, signing).toString('base64url'),
    },
  };
}
