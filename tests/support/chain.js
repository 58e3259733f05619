// A real EVM node that stands in for Base, with an EIP-3009 token at USDC's address.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { createRequire } from 'node:module';
import { authorizationTypes } from '@x402/evm';
import { createTestClient, http, parseSignature, publicActions, toHex, walletActions } from 'viem';
import { base } from 'viem/chains';
import { buyer, newWallet, payee } from './keys.js';
import { Program } from './lifetime.js';
import { compiledToken } from './token.js';

/** @typedef {import('viem').Hex} Hex */
/** @typedef {import('viem').TransactionReceipt} Mined */
/** @typedef {import('./keys.js').Wallet} Wallet */
/** @typedef {Required<import('@x402/evm').ExactEIP3009Payload>} Payload */

export const NETWORK = 'eip155:8453';
export const USDC = '0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913';
export const USDC_EXTRA = { name: 'USD Coin', version: '2' };
/** What `buyer` starts with: one USDC. */
export const FUNDS = 1_000_000n;

/** @type {import('viem').TypedDataDomain} */
const DOMAIN = { ...USDC_EXTRA, chainId: base.id, verifyingContract: USDC };

/**
 * Signs the `payload` of a payment. By default `buyer` pays `payee` 0.001 USDC within five minutes.
 * @param {Partial<Payload['authorization']>} [changes]
 * @param {Wallet} [wallet]
 * @returns {Promise<Payload>}
 */
export async function authorize(changes, wallet = buyer) {
  const authorization = {
    from: wallet.address,
    to: payee.address,
    value: '1000',
    validAfter: '0',
    validBefore: String(Math.floor(Date.now() / 1000) + 300),
    nonce: toHex(randomBytes(32)),
    ...changes,
  };
  const signature = await wallet.signTypedData({
    domain: DOMAIN,
    types: /** @type {import('viem').TypedData} */ (authorizationTypes),
    primaryType: 'TransferWithAuthorization',
    message: authorization,
  });
  return { authorization, signature };
}

/** anvil, mining a block for each transaction. A block is finalized once two more follow it. */
export class Chain {
  token = compiledToken();

  /**
   * @param {import('./lifetime.js').Test} t
   * @returns {Promise<Chain>}
   */
  static async start(t) {
    // The package's launcher would leave the node running when it is killed.
    const platform = `${process.platform}-${process.arch.replace('x64', 'amd64')}`;
    const anvil = createRequire(import.meta.url).resolve(`@foundry-rs/anvil-${platform}/bin/anvil`);
    const args = ['--port=0', `--chain-id=${base.id}`, '--slots-in-an-epoch=1', '--accounts=0'];
    const [, address] = await new Program(t, anvil, args).prints(/Listening on (\S+)\n/);
    const chain = new Chain(`http://${address}`);
    await chain.#deployToken();
    await chain.mint(buyer.address, FUNDS);
    return chain;
  }

  /** @param {string} url Its JSON-RPC endpoint. */
  constructor(url) {
    this.url = url;
    /** viem's public, wallet and test actions, sending from an account that pays the gas. */
    this.client = createTestClient({
      mode: 'anvil',
      account: newWallet(),
      chain: /** @type {import('viem').Chain} */ ({
        id: base.id,
        name: 'anvil',
        nativeCurrency: base.nativeCurrency,
        rpcUrls: { default: { http: [url] } },
      }),
      transport: http(url),
      cacheTime: 0,
      pollingInterval: 25,
    })
      .extend(publicActions)
      .extend(walletActions);
  }

  /** @returns {string[]} The arguments that point `receipt` at this chain. */
  get rpcFlag() {
    return ['--rpc', `${NETWORK}=${this.url}`];
  }

  /**
   * @param {Hex} address
   * @returns {Promise<bigint>}
   */
  async balanceOf(address) {
    const query = { address: /** @type {Hex} */ (USDC), abi: this.token.abi, args: [address] };
    return BigInt(String(await this.client.readContract({ ...query, functionName: 'balanceOf' })));
  }

  /**
   * @param {Hex} address
   * @param {bigint} amount
   * @returns {Promise<Mined>}
   */
  mint(address, amount) {
    return this.callToken('mint', [address, amount]);
  }

  /**
   * Spends an authorization with no facilitator, as anyone who holds it can.
   * @param {Payload} payload
   * @returns {Promise<Mined>}
   */
  settle({ authorization: { from, to, value, validAfter, validBefore, nonce }, signature }) {
    const args = [from, to, value, validAfter, validBefore, nonce, ...split(signature)];
    return this.callToken('transferWithAuthorization', args);
  }

  /**
   * @param {Hex} nonce
   * @param {Wallet} [wallet]
   * @returns {Promise<Mined>}
   */
  async cancel(nonce, wallet = buyer) {
    const signature = await wallet.signTypedData({
      domain: DOMAIN,
      types: {
        CancelAuthorization: [
          { name: 'authorizer', type: 'address' },
          { name: 'nonce', type: 'bytes32' },
        ],
      },
      primaryType: 'CancelAuthorization',
      message: { authorizer: wallet.address, nonce },
    });
    return this.callToken('cancelAuthorization', [wallet.address, nonce, ...split(signature)]);
  }

  /**
   * Finalizes all that has happened, after moving the chain's clock on.
   * @param {number} [seconds]
   * @returns {Promise<void>}
   */
  async finalize(seconds = 0) {
    await this.client.increaseTime({ seconds });
    await this.client.mine({ blocks: 3 });
  }

  /**
   * Sends a transaction to the token, which must succeed.
   * @param {string} functionName
   * @param {unknown[]} args
   * @returns {Promise<Mined>}
   */
  async callToken(functionName, args) {
    const { abi } = this.token;
    return this.#mined(await this.client.writeContract({ address: USDC, abi, functionName, args }));
  }

  /** @returns {Promise<void>} */
  async #deployToken() {
    await this.client.setBalance({ address: this.client.account.address, value: 2n ** 80n });
    const { contractAddress } = await this.#mined(await this.client.deployContract(this.token));
    const bytecode = contractAddress && (await this.client.getCode({ address: contractAddress }));
    assert.ok(bytecode);
    await this.client.setCode({ address: USDC, bytecode });
  }

  /**
   * @param {Hex} hash
   * @returns {Promise<Mined>}
   */
  async #mined(hash) {
    const receipt = await this.client.waitForTransactionReceipt({ hash });
    assert.equal(receipt.status, 'success');
    return receipt;
  }
}

/**
 * @param {Hex} signature
 * @returns {[number, Hex, Hex]} `v`, `r` and `s`.
 */
function split(signature) {
  const { yParity, r, s } = parseSignature(signature);
  return [27 + yParity, r, s];
}
