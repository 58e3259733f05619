// Compiles the test token once, and keeps the result among the installed packages.
import { createHash, randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';

const require = createRequire(import.meta.url);

/** @typedef {{ abi: import('viem').Abi, bytecode: import('viem').Hex }} Contract */

/** @returns {Contract} */
export function compiledToken() {
  const source = readFileSync(join(import.meta.dirname, 'Usdc.sol'), 'utf8');
  const folder = join(import.meta.dirname, '../node_modules/.cache');
  const kept = join(folder, `${createHash('sha256').update(source).digest('hex')}.json`);
  if (!existsSync(kept)) {
    // Test files run side by side, and none may read half a file.
    const draft = join(folder, randomUUID());
    mkdirSync(folder, { recursive: true });
    writeFileSync(draft, JSON.stringify(compile(source)));
    renameSync(draft, kept);
  }
  return JSON.parse(readFileSync(kept, 'utf8'));
}

/**
 * @param {string} content
 * @returns {Contract}
 */
function compile(content) {
  const job = {
    language: 'Solidity',
    sources: { Usdc: { content } },
    settings: {
      evmVersion: 'prague',
      outputSelection: { Usdc: { Usdc: ['abi', 'evm.bytecode'] } },
    },
  };
  /** @param {string} path */
  const read = (path) => ({ contents: readFileSync(require.resolve(path), 'utf8') });
  const result = JSON.parse(require('solc').compile(JSON.stringify(job), { import: read }));
  const contract = result.contracts?.Usdc.Usdc;
  if (!contract) throw new Error(`the token does not compile: ${JSON.stringify(result.errors)}`);
  return { abi: contract.abi, bytecode: `0x${contract.evm.bytecode.object}` };
}
