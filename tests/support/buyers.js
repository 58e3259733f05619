// The official client, with a record of what it sent and got.
import { registerExactEvmScheme } from '@x402/evm/exact/client';
import { UptoEvmScheme } from '@x402/evm/upto/client';
import { wrapFetchWithPayment, x402Client } from '@x402/fetch';
import { buyer } from './keys.js';

/** @typedef {Record<string, any>} Json */

/**
 * @param {Json} message
 * @returns {string} The value of its x402 header.
 */
export const toHeader = (message) => Buffer.from(JSON.stringify(message)).toString('base64');

/**
 * The x402 message in the first of these headers that is there.
 * @param {Headers} headers
 * @param {string[]} names
 * @returns {Json | undefined}
 */
export function fromHeaders(headers, ...names) {
  const value = names.map((name) => headers.get(name)).find(Boolean);
  return value ? JSON.parse(Buffer.from(value, 'base64').toString()) : undefined;
}

/**
 * It pays `exact` in x402 v1 and v2, and `upto`.
 * @param {import('./keys.js').Wallet} [signer]
 * @returns {x402Client}
 */
export function officialClient(signer = buyer) {
  const client = registerExactEvmScheme(new x402Client(), { signer });
  return client.register('eip155:*', new UptoEvmScheme(signer));
}

/**
 * Buys with the official client, and writes down the buyer's evidence as the specification says.
 * @param {string} url
 * @param {RequestInit} [init]
 * @param {x402Client} [client]
 * @returns {Promise<{ response: Response, evidence: Json }>}
 */
export async function buy(url, init, client = officialClient()) {
  /** @type {Json} */
  const evidence = { evidence: 1, recordedBy: 'buyer', recordedAt: Math.floor(Date.now() / 1000) };
  /** @type {typeof fetch} */
  const recordingFetch = async (...args) => {
    const request = new Request(...args);
    const asked = { method: request.method, url: request.url, body: await bodyOf(request) };
    const response = await fetch(request);
    const payment = fromHeaders(request.headers, 'payment-signature', 'x-payment');
    if (!payment) {
      evidence.challenge =
        fromHeaders(response.headers, 'payment-required') ?? (await response.clone().json());
      return response;
    }
    const settlement = fromHeaders(response.headers, 'payment-response', 'x-payment-response');
    Object.assign(evidence, {
      state: settlement?.success ? 'settled' : 'unknown',
      request: asked,
      payment,
      settlement,
      response: response.ok ? { status: response.status, body: await bodyOf(response) } : undefined,
    });
    return response;
  };
  return { response: await wrapFetchWithPayment(recordingFetch, client)(url, init), evidence };
}

/**
 * @param {Request | Response} message
 * @returns {Promise<string>} Its body in base64. The message can still be read.
 */
async function bodyOf(message) {
  return Buffer.from(await message.clone().arrayBuffer()).toString('base64');
}
