// The official facilitator behind HTTP, settling on a real chain.
import { x402Facilitator } from '@x402/core/facilitator';
import { toFacilitatorEvmSigner } from '@x402/evm';
import { registerExactEvmScheme } from '@x402/evm/exact/facilitator';
import express from 'express';
import { NETWORK } from './chain.js';
import { listen } from './lifetime.js';

/**
 * Takes over a call: `perform` does what the facilitator would, and `response` is yet to be sent.
 * @callback Interception
 * @param {() => Promise<object>} perform
 * @param {import('express').Response} response
 * @returns {unknown}
 */

/**
 * @typedef {object} Facilitator
 * @property {string} url
 * @property {('verify' | 'settle')[]} calls What it has been asked, in order.
 * @property {{ verify?: Interception, settle?: Interception }} intercept Set these for faults.
 */

/**
 * It takes `exact` payments in x402 v1 and v2.
 * @param {import('./lifetime.js').Test} t
 * @param {import('./chain.js').Chain} chain
 * @returns {Promise<Facilitator>}
 */
export async function startFacilitator(t, { client }) {
  // The SDK declares looser parameter types than viem's, and takes a viem client all the same.
  const relayer = /** @type {any} */ ({ ...client, address: client.account.address });
  const official = registerExactEvmScheme(new x402Facilitator(), {
    signer: toFacilitatorEvmSigner(relayer),
    networks: NETWORK,
  });
  const app = express().use(express.json());
  /** @type {Facilitator} */
  const facilitator = { url: (await listen(t, app)).url, calls: [], intercept: {} };

  app.get('/supported', (_, response) => response.json(official.getSupported()));
  for (const call of /** @type {const} */ (['verify', 'settle'])) {
    app.post(`/${call}`, async ({ body }, response) => {
      facilitator.calls.push(call);
      const perform = () => official[call](body.paymentPayload, body.paymentRequirements);
      const interception = facilitator.intercept[call];
      await (interception ? interception(perform, response) : response.json(await perform()));
    });
  }
  return facilitator;
}
