// The specification's pages, schemas and vectors agree with the binary and with other libraries.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertBound, boundReceiptOf, digestOf, sha256 } from './support/bound.js';
import { newSellerKey } from './support/keys.js';
import { listen } from './support/lifetime.js';
import { Home } from './support/receipt.js';
import { assertSchema, readSpec, readSpecFolder } from './support/schemas.js';

const vectors = new Map(readSpecFolder('vectors'));
const exampleOf = (page) => JSON.parse(/```json\n(.*?)```/s.exec(readSpec(page))[1]);

test('the binary gives each vector its expected outcome and exit code', async (t) => {
  const home = new Home(t);
  const exitCodes = { verified: 0, failed: 1, unproven: 3 };
  const each = (flag, values = []) => values.flatMap((value) => [flag, value]);
  for (const [name, { input, at, signers, payers, require, trust, expect }] of vectors) {
    const { code, stdout, stderr } = await home.run(
      ...['verify', home.write('input', input), '--json', `--at=${at}`],
      ...each('--signer', signers),
      ...each('--payer', payers),
      ...each('--require', require && [require.join()]),
      ...each('--trust', trust && [home.write('trust', trust)]),
    );
    assert.equal(code, exitCodes[expect.verdict], `${name}: ${stdout}${stderr}`);
    const report = JSON.parse(stdout);
    assertSchema('report', report);
    assert.equal(report.verdict, expect.verdict, name);
    for (const [check, outcome] of Object.entries(expect.checks)) {
      const { message, ...found } = report.checks[check];
      assert.deepEqual(found, outcome, `${name}: ${message}`);
    }
  }
});

test('viem agrees with the honest vectors', async () => {
  for (const name of [
    'honest-eip712',
    'payment-v1',
    'payment-permit2',
    'payment-upto',
    'response-jcs',
  ]) {
    const { input, signers } = vectors.get(`${name}.json`);
    assertSchema('evidence', input);
    await assertBound(input, { id: signers[0] });
  }
});

test('the receipt schema takes what is sound and refuses what is malformed', () => {
  const receiptOf = (name) => boundReceiptOf(vectors.get(`${name}.json`).input);
  assertSchema('bound-receipt', receiptOf('payment-opaque'));
  for (const fault of ['extra-member', 'missing-member', 'number-as-text', 'short']) {
    assert.throws(
      () => assertSchema('bound-receipt', receiptOf(`signature-eip712-${fault}`)),
      fault,
    );
  }
  const payloadOf = (name) =>
    JSON.parse(Buffer.from(receiptOf(name).signature.split('.')[1], 'base64url'));
  assertSchema('bound-receipt', payloadOf('honest-eddsa'), 'payload');
  for (const fault of ['status-404', 'query', 'v1-network', 'short-operation', 'later-version']) {
    const payload = payloadOf(`signature-jws-${fault}`);
    assert.throws(() => assertSchema('bound-receipt', payload, 'payload'), fault);
  }
});

test('the worked example is the first vector, and its figures are right', () => {
  const page = readSpec('bound-receipt.md');
  const { input, signers } = vectors.get('honest-eip712.json');
  const example = exampleOf('bound-receipt.md');
  assert.deepEqual(example, boundReceiptOf(input));
  assert.equal(sha256(/^\{"bodyHash.*$/m.exec(page)[0]), example.payload.requestHash);
  assert.equal(sha256(/The seller answers `(.*?)`/.exec(page)[1]), example.payload.responseHash);
  assert.ok(page.includes(digestOf(example.payload)) && page.includes(signers[0]));
  assertSchema('evidence', exampleOf('evidence.md'));
});

test('the trust file that the binary writes fits its schema', async (t) => {
  const home = new Home(t);
  const [published, named, stolen] = [newSellerKey('EdDSA'), newSellerKey(), newSellerKey()];
  const site = await listen(t, ({ headers }, response) => {
    const method = { id: '#key-1', publicKeyJwk: published.publicKey.export({ format: 'jwk' }) };
    const id = `did:web:${encodeURIComponent(headers.host)}`;
    response.end(JSON.stringify({ id, verificationMethod: [method] }));
  });
  const file = home.write('trust', exampleOf('trust.md'));
  for (const args of [
    ['add', site.url],
    ['add', site.url, '--key', named.id],
    ['retire', site.url, published.id],
    ['revoke', site.url, stolen.id],
  ]) {
    const { code, stderr } = await home.run('trust', ...args, '--trust', file);
    assert.equal(code, 0, stderr);
  }
  const written = JSON.parse(home.read(file));
  assertSchema('trust', written);
  assert.deepEqual(written.origins[0], exampleOf('trust.md').origins[0]);
  assert.deepEqual(
    written.origins[1].keys.map(({ key, source }) => [key, source]),
    [
      [published.id, 'did-document'],
      [named.id, 'manual'],
      [stolen.id, 'revocation'],
    ],
  );
});
