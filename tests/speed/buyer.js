// Measures the buyer beside the official client. It asserts no figure, and is no part of `npm test`.
//
//   cargo build --release --bin receipt --example buy_many
//   RECEIPT=target/release/receipt BUY_MANY=target/release/examples/buy_many node tests/speed/buyer.js
import assert from 'node:assert/strict';
import { join, resolve } from 'node:path';
import { test } from 'node:test';
import express from 'express';
import { NETWORK } from '../support/chain.js';
import { buyer, newSellerKey } from '../support/keys.js';
import { listen, Program } from '../support/lifetime.js';
import { Home } from '../support/receipt.js';
import { startOfficialSeller } from '../support/sellers.js';

const PURCHASES = 400;
const RUNS = 41;

// The official seller with EIP-712 offers and receipts, and a facilitator that accepts everything.
async function market(t) {
  const app = express().use(express.json());
  const kinds = [{ x402Version: 2, scheme: 'exact', network: NETWORK }];
  app.get('/supported', (_, response) => response.json({ kinds, extensions: [], signers: {} }));
  app.post(['/verify', '/settle'], ({ body }, response) => {
    const { from: payer, nonce: transaction } = body.paymentPayload.payload.authorization;
    response.json({ isValid: true, success: true, payer, transaction, network: NETWORK });
  });
  const [key, home] = [newSellerKey('eip712'), new Home(t)];
  const seller = await startOfficialSeller(t, await listen(t, app), { key });
  return { url: `${seller.url}/report`, key, home, wallet: home.write('wallet.key', buyer.secret) };
}

for (const atOnce of [1, 16]) {
  test(`purchases per CPU second, ${atOnce} at once`, async (t) => {
    const { url, key, home, wallet } = await market(t);
    const cpuSeconds = async (...command) => {
      const [name, ...args] = [...command, PURCHASES, atOnce].map(String);
      const program = new Program(t, name, args, { cwd: home.folder });
      assert.equal(await program.exited, 0, program.stderr);
      const parts = program.stdout.trim().split(' ');
      return parts.reduce((sum, part) => sum + Number(part), 0);
    };
    const timed = ['bash', '-c', 'TIMEFORMAT="%3U %3S"; { time "$@" 2>&3; } 3>&2 2>&1', 'bash'];
    const example = resolve(process.env.BUY_MANY);
    const ours = await cpuSeconds(...timed, example, url, wallet, key.id, 'bought.db');
    const script = join(import.meta.dirname, 'official-buyer.js');
    const theirs = await cpuSeconds(process.execPath, script, url, key.id);
    const [ourRate, theirRate] = [ours, theirs].map((seconds) => Math.round(PURCHASES / seconds));
    t.diagnostic(`${ourRate} against ${theirRate}: ${(theirs / ours).toFixed(1)}x`);
  });
}

test('one receipt fetch, from start to exit', async (t) => {
  const { url, key, home, wallet } = await market(t);
  const flags = ['--wallet', wallet, '--max-price', '0.01', '--signer', key.id];
  const times = [];
  for (let run = 0; run < RUNS; run++) {
    const start = performance.now();
    const { code, stderr } = await home.run('fetch', url, ...flags);
    times.push(performance.now() - start);
    assert.equal(code, 0, stderr);
  }
  times.sort((a, b) => a - b);
  t.diagnostic(`median ${times[RUNS >> 1].toFixed(1)} ms, least ${times[0].toFixed(1)} ms`);
});
