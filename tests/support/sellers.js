// A service to sell: bare, or behind the official Express middleware.
import { HTTPFacilitatorClient } from '@x402/core/server';
import { ExactEvmScheme } from '@x402/evm/exact/server';
import { paymentMiddleware, x402ResourceServer } from '@x402/express';
import * as sdk from '@x402/extensions/offer-receipt';
import express from 'express';
import { NETWORK } from './chain.js';
import { payee } from './keys.js';
import { listen } from './lifetime.js';

/**
 * @typedef {object} Service
 * @property {string} url
 * @property {number} runs How often its handler has run.
 * @property {import('express').RequestHandler} handler Replace it to change the answer.
 */

/**
 * A service that answers every request with JSON which differs from run to run.
 * @param {import('./lifetime.js').Test} t
 * @param {import('express').RequestHandler[]} middleware
 * @returns {Promise<Service>}
 */
export async function startService(t, ...middleware) {
  const app = express();
  /** @type {Service} */
  const service = {
    url: (await listen(t, app)).url,
    runs: 0,
    handler: (_, response) => response.json({ forecast: 'snø', run: service.runs }),
  };
  app.use(...middleware, (request, response, next) => {
    service.runs += 1;
    return service.handler(request, response, next);
  });
  return service;
}

/**
 * The official seller of `/report`, at 0.001 USDC to `payee`. With a `key` it signs offers and
 * stock receipts itself.
 * @param {import('./lifetime.js').Test} t
 * @param {{ url: string }} facilitator
 * @param {{ key?: import('./keys.js').SellerKey }} [options]
 * @returns {Promise<Service>}
 */
export function startOfficialSeller(t, { url }, { key } = {}) {
  const server = new x402ResourceServer(new HTTPFacilitatorClient({ url }));
  server.register(NETWORK, new ExactEvmScheme());
  if (key) server.registerExtension(sdk.createOfferReceiptExtension(officialIssuer(key)));
  /** @type {import('@x402/core/server').RouteConfig} */
  const route = {
    accepts: { scheme: 'exact', network: NETWORK, price: '$0.001', payTo: payee.address },
    extensions: key && sdk.declareOfferReceiptExtension(),
  };
  return startService(t, paymentMiddleware({ '/report': route }, server));
}

/**
 * @param {import('./keys.js').SellerKey} key
 * @returns {sdk.OfferReceiptIssuer}
 */
export function officialIssuer({ id, wallet, jws }) {
  if (jws) return sdk.createJWSOfferReceiptIssuer(jws.kid, jws);
  const sign = /** @type {sdk.SignTypedDataFn} */ (wallet?.signTypedData);
  return sdk.createEIP712OfferReceiptIssuer(`did:pkh:eip155:1:${id}`, sign);
}
