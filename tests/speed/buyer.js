// Measures the buyer beside the official client. It asserts no figure, and is no part of `npm test`.
//
//   cargo build --release --bin receipt --example buy_many
//   RECEIPT=target/release/receipt BUY_MANY=target/release/examples/buy_many node tests/speed/buyer.js
import assert from 'node:assert/strict';
import { join, resolve } from 'node:path';
import { test } from 'node:test';
import { NETWORK } from '../support/chain.js';
import { buyer, newSellerKey } from '../support/keys.js';
import { Program } from '../support/lifetime.js';
import { Home } from '../support/receipt.js';

const PURCHASES = 1000;
const RUNS = 41;

// Our gate over the sandbox, since no other seller is quick enough to keep a client busy.
async function market(t) {
  const [key, home] = [newSellerKey('eip712'), new Home(t)];
  const anyPorts = ['--listen', '127.0.0.1:0', '--service', '127.0.0.1:0'];
  const sandbox = home.start('sandbox', '--network', NETWORK, ...anyPorts);
  const [, ...urls] = await sandbox.prints(/(http:\S+).*?(http:\S+).*?(http:\S+)/s);
  const [facilitator, chain, upstream] = urls.map((url) => ({ url }));
  const seller = await home.serve({ key, upstream, gate: { facilitator, chain } });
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
