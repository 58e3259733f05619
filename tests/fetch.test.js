// `receipt fetch` buys from the official seller, which settles on a real chain.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Chain } from './support/chain.js';
import { startFacilitator } from './support/facilitator.js';
import { buyer, newSellerKey, payee } from './support/keys.js';
import { assertReport, Home } from './support/receipt.js';
import { assertSchema } from './support/schemas.js';
import { startOfficialSeller } from './support/sellers.js';

async function market(t, options) {
  const chain = await Chain.start(t);
  const facilitator = await startFacilitator(t, chain);
  const seller = await startOfficialSeller(t, facilitator, options);
  const home = new Home(t);
  const wallet = home.write('wallet.key', buyer.secret);
  const fetch = async (exit, { url }, ...flags) => {
    const usual = ['--wallet', wallet, '--max-price', '0.01', '--ledger', 'bought.db'];
    const outcome = await home.run('fetch', `${url}/report?city=oslo`, ...usual, ...flags);
    assert.equal(outcome.code, exit, outcome.stderr);
    return outcome;
  };
  const states = async () =>
    (await home.lines('ledger', 'export', 'bought.db')).map(({ state }) => state);
  return { chain, facilitator, seller, home, fetch, states };
}

test('purchases through the hook verify, and both ledgers audit clean', async (t) => {
  const { chain, seller, home, fetch } = await market(t);
  const hook = await home.serve({ key: newSellerKey(), upstream: seller });
  const proof = ['--require', 'payment,request,response,settlement', ...chain.rpcFlag];
  const { stdout } = await fetch(0, hook, ...proof);
  assert.deepEqual(JSON.parse(stdout), { forecast: 'snø', run: 1 });
  await fetch(0, hook, ...proof, '--json', '{"days":3}', '--evidence', 'evidence.json');
  const evidence = JSON.parse(home.read('evidence.json'));
  assertSchema('evidence', evidence);
  assertReport(await home.verify(evidence), 'verified', { request: 'ok' });

  await chain.finalize(600);
  const audit = await home.run('audit', 'ledger.db', 'bought.db', '--json', ...chain.rpcFlag);
  assert.equal(audit.code, 0, audit.stdout + audit.stderr);
  const { findings, totals } = JSON.parse(audit.stdout);
  assert.deepEqual([findings, totals[0].payments, totals[0].amount], [[], 2, '2000']);
});

test("the SDK's own offer is checked, and its receipt proves only its signer", async (t) => {
  const key = newSellerKey();
  const { chain, seller, fetch } = await market(t, { key });
  await fetch(4, seller, '--signer', newSellerKey().id);
  await fetch(0, seller, '--signer', key.id, '--require', 'offer');
  await fetch(3, seller, '--signer', key.id, '--require', 'response');
  assert.equal(await chain.balanceOf(payee.address), 2000n);
});

test('a 402 after a lost settlement is not paid again, and the chain ends the doubt', async (t) => {
  const { chain, facilitator, seller, fetch, states } = await market(t);
  facilitator.intercept.settle = async (perform, response) => {
    await perform();
    response.destroy();
  };
  await fetch(5, seller);
  await fetch(5, seller);
  assert.deepEqual(await states(), ['unknown']);
  assert.match((await fetch(5, seller, ...chain.rpcFlag)).stderr, /was charged/);
  assert.deepEqual([await states(), await chain.balanceOf(payee.address)], [['settled'], 1000n]);
});

test('an authorization that the finalized chain shows dead makes way for another', async (t) => {
  const { chain, facilitator, seller, home, fetch, states } = await market(t);
  facilitator.intercept.settle = (_, response) => response.destroy();
  await fetch(5, seller, '--evidence', 'open.json');
  delete facilitator.intercept.settle;
  await chain.cancel(JSON.parse(home.read('open.json')).payment.payload.authorization.nonce);
  await chain.finalize();
  const resolved = await home.run('ledger', 'resolve', 'bought.db', ...chain.rpcFlag);
  assert.equal(resolved.code, 0, resolved.stderr);
  await fetch(0, seller);
  assert.deepEqual(await states(), ['unpaid', 'settled']);
});
