// `receipt audit` against settlements on a real EVM node.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import solc from 'solc';
import { encodeFunctionData, parseSignature } from 'viem';
import { buy } from './support/buyers.js';
import { authorize, Chain, NETWORK, USDC } from './support/chain.js';
import { startFacilitator } from './support/facilitator.js';
import { newSellerKey, payee } from './support/keys.js';
import { listen } from './support/lifetime.js';
import { Home } from './support/receipt.js';
import { assertSchema } from './support/schemas.js';
import { startOfficialSeller } from './support/sellers.js';

const BATCHER = `contract Batcher {
  function run(address token, bytes[] calldata calls) external {
    for (uint256 i; i < calls.length; i++) token.call(calls[i]);
  }
}`;

/** Sends every payment in one transaction, which succeeds even if some of them fail. */
async function settleTogether({ client, token }, payloads) {
  const settings = { outputSelection: { '*': { '*': ['abi', 'evm.bytecode.object'] } } };
  const input = { language: 'Solidity', sources: { main: { content: BATCHER } }, settings };
  const { abi, evm } = JSON.parse(solc.compile(JSON.stringify(input))).contracts.main.Batcher;
  const mined = async (hash) => client.waitForTransactionReceipt({ hash: await hash });
  const batcher = await mined(client.deployContract({ abi, bytecode: `0x${evm.bytecode.object}` }));
  const calls = payloads.map(({ authorization, signature }) => {
    const { yParity, r, s } = parseSignature(signature);
    const args = [...Object.values(authorization), 27 + yParity, r, s];
    return encodeFunctionData({ abi: token.abi, functionName: 'transferWithAuthorization', args });
  });
  const call = { address: batcher.contractAddress, abi, functionName: 'run', gas: 2_000_000n };
  return mined(client.writeContract({ ...call, args: [USDC, calls] }));
}

/** A seller's record of a sale that it believes settled, with no receipt. */
function sale(payload, transaction) {
  const { to: payTo, value: amount } = payload.authorization;
  const terms = { scheme: 'exact', network: NETWORK, asset: USDC, payTo, amount };
  return {
    evidence: 1,
    recordedBy: 'seller',
    recordedAt: Math.floor(Date.now() / 1000),
    state: 'settled',
    payment: { x402Version: 2, accepted: { ...terms, maxTimeoutSeconds: 300 }, payload },
    settlement: { success: true, network: NETWORK, transaction },
    response: { status: 200, body: '' },
  };
}

/** The report, with the nonces of its findings by code. It leaves out `no_receipt`. */
async function audit(home, records, ...flags) {
  const ledger = home.write('ledger.jsonl', records.map((it) => JSON.stringify(it)).join('\n'));
  const [report] = await home.lines('audit', ledger, '--json', ...flags);
  assertSchema('audit', report);
  const found = {};
  for (const { code, nonce } of report.findings.filter((it) => it.code !== 'no_receipt')) {
    found[code] = [...(found[code] ?? []), nonce];
  }
  return { ...report, found, total: report.totals.map((it) => [it.payments, it.amount]) };
}

const nonceOf = (payload) => payload.authorization.nonce;

test('each payment of a batch is judged by its own transfer', async (t) => {
  const [chain, home] = [await Chain.start(t), new Home(t)];
  const [first, second] = [await authorize(), await authorize({ value: '25' })];
  const [unfunded, unrecorded] = [await authorize({ value: '99000000' }), await authorize()];
  const promised = await authorize({ value: '9000' });
  const cheap = await authorize({ value: '1', nonce: nonceOf(promised) });
  const batch = [first, unfunded, second, cheap, unrecorded];
  const { transactionHash } = await settleTogether(chain, batch);
  await chain.finalize(600);
  assert.equal(await chain.balanceOf(payee.address), 2026n);

  const sales = [first, second, unfunded, promised].map((it) => sale(it, transactionHash));
  const method = 'eth_getTransactionReceipt';
  const file = home.write(
    'tx.json',
    await chain.client.request({ method, params: [transactionHash] }),
  );
  const later = String(Math.floor(Date.now() / 1000) + 600);
  for (const flags of [chain.rpcFlag, ['--chain', file, '--complete', '--at', later]]) {
    const { found, total } = await audit(home, sales, ...flags);
    assert.deepEqual(total, [[3, '1026']]);
    assert.deepEqual(found, {
      not_settled: [nonceOf(unfunded)],
      terms_mismatch: [nonceOf(promised)],
      unrecorded_payment: [nonceOf(unrecorded)],
    });
  }
});

test('a cancelled authorization is not a payment', async (t) => {
  const [chain, home, payload] = [await Chain.start(t), new Home(t), await authorize()];
  await chain.cancel(nonceOf(payload));
  const { found, total, findings } = await audit(home, [sale(payload, '')], ...chain.rpcFlag);
  assert.deepEqual([found, total], [{ not_settled: [nonceOf(payload)] }, []]);
  assert.match(findings[0].message, /cancelled/);
});

test('a payment that a reorganisation undoes stops counting', async (t) => {
  const [chain, home, payload] = [await Chain.start(t), new Home(t), await authorize()];
  await chain.finalize();
  const sales = [sale(payload, (await chain.settle(payload)).transactionHash)];
  const before = await audit(home, sales, ...chain.rpcFlag);
  assert.deepEqual([before.total, before.coverage[0].notFinalized], [[[1, '1000']], 1]);

  await chain.client.request({ method: 'anvil_reorg', params: [1, []] });
  assert.equal(await chain.balanceOf(payee.address), 0n);
  const after = await audit(home, sales, ...chain.rpcFlag);
  assert.deepEqual([after.found, after.total], [{ unconfirmed: [nonceOf(payload)] }, []]);

  await chain.finalize(600);
  const { found } = await audit(home, sales, ...chain.rpcFlag);
  assert.deepEqual(found, { not_settled: [nonceOf(payload)] });
});

test('a node that has lost its logs, is on another chain or is down gives no report', async (t) => {
  const [chain, home, payload] = [await Chain.start(t), new Home(t), await authorize()];
  home.write('one.json', sale(payload, (await chain.settle(payload)).transactionHash));
  const pruned = await listen(t, async (request, response) => {
    const body = Buffer.concat(await request.toArray());
    const headers = { 'content-type': 'application/json' };
    const reply = await (await fetch(chain.url, { method: 'POST', headers, body })).json();
    response.end(JSON.stringify(body.includes('eth_getLogs') ? { ...reply, result: [] } : reply));
  });
  const assertRefused = async (rpc, message) => {
    const { code, stdout, stderr } = await home.run('audit', 'one.json', '--rpc', rpc);
    assert.deepEqual([code, stdout], [2, '']);
    assert.match(stderr, message);
  };
  await assertRefused(`base=${pruned.url}`, /gave no logs/);
  await assertRefused(`polygon=${chain.url}`, /is on eip155:8453/);
  pruned.close();
  await assertRefused(`base=${pruned.url}`, /cannot be reached/);
});

test("a sale that went around the hook is missing from the hook's database", async (t) => {
  const [chain, home, key] = [await Chain.start(t), new Home(t), newSellerKey()];
  const upstream = await startOfficialSeller(t, await startFacilitator(t, chain));
  const hook = await home.serve({ key, upstream });
  const { evidence: around } = await buy(`${upstream.url}/report`);
  const { evidence: through } = await buy(`${hook.url}/report`);
  const flags = ['--signer', key.id, ...chain.rpcFlag];
  const { found, total } = await audit(home, [around, through], 'ledger.db', ...flags);
  assert.deepEqual(found, { missing_from_seller: [nonceOf(around.payment.payload)] });
  assert.deepEqual(total, [[2, '2000']]);
});
