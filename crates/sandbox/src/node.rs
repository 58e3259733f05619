//! The part of Ethereum's JSON-RPC that is needed to find a payment.

use alloy_primitives::{Bloom, BloomInput, hex, keccak256};
use serde_json::{Value, json};
use x402_receipt::{Address, Digest, Nonce};

use crate::chain::{Chain, Event, Transaction};

struct RpcError(i32, &'static str);

const BAD_PARAMS: RpcError = RpcError(-32602, "invalid params");

/// Answers one request or a batch.
pub(crate) fn answer(chain: &Chain, request: &Value) -> Value {
    each(request, |request| match result(chain, request) {
        Ok(result) => json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }),
        Err(RpcError(code, message)) => error(request, code, message),
    })
}

pub(crate) fn refusal(request: &Value, message: &str) -> Value {
    each(request, |request| error(request, -32000, message))
}

fn each(request: &Value, answer: impl Fn(&Value) -> Value) -> Value {
    request.as_array().map_or_else(|| answer(request), |batch| batch.iter().map(&answer).collect())
}

fn error(request: &Value, code: i32, message: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": request["id"], "error": { "code": code, "message": message } })
}

fn result(chain: &Chain, request: &Value) -> Result<Value, RpcError> {
    let params = &request["params"];
    Ok(match request["method"].as_str().ok_or(RpcError(-32600, "invalid request"))? {
        "eth_chainId" => quantity(chain.token.chain_id),
        "eth_blockNumber" => quantity(chain.blocks.latest()),
        "eth_getBlockByNumber" => block(chain, block_number(chain, &params[0])?),
        "eth_getLogs" => matching_logs(chain, &params[0])?,
        "eth_getTransactionReceipt" => {
            let hash = params[0].as_str().and_then(|text| text.parse().ok()).ok_or(BAD_PARAMS)?;
            chain.transaction(hash).map(|transaction| receipt(chain, transaction)).into()
        }
        "eth_call" => call(chain, &params[0], block_number(chain, &params[1])?)?,
        _ => return Err(RpcError(-32601, "the method does not exist")),
    })
}

fn block_number(chain: &Chain, tag: &Value) -> Result<u64, RpcError> {
    match if tag.is_null() { "latest" } else { tag.as_str().ok_or(BAD_PARAMS)? } {
        "earliest" => Ok(0),
        "latest" | "pending" => Ok(chain.blocks.latest()),
        "safe" | "finalized" => Ok(chain.blocks.finalized()),
        number => number
            .strip_prefix("0x")
            .and_then(|digits| u64::from_str_radix(digits, 16).ok())
            .ok_or(BAD_PARAMS),
    }
}

fn block(chain: &Chain, number: u64) -> Value {
    let hashes: Vec<_> = chain.transactions(number, number).map(|it| it.hash).collect();
    let json = chain.blocks.get(number).map(|block| {
        json!({
            "number": quantity(number), "timestamp": quantity(block.time.0), "hash": block_hash(number),
            "parentHash": number.checked_sub(1).map_or(Digest([0; 32]), block_hash), "transactions": hashes,
        })
    });
    json.into()
}

fn matching_logs(chain: &Chain, filter: &Value) -> Result<Value, RpcError> {
    if !filter.is_object() {
        return Err(BAD_PARAMS);
    }
    let first = match filter["blockHash"] {
        Value::Null => block_number(chain, &filter["fromBlock"])?,
        _ => 0,
    };
    let last = block_number(chain, &filter["toBlock"])?;
    if first > last {
        return Err(RpcError(-32602, "invalid block range params"));
    }
    let topics = filter["topics"].as_array().map_or(&[][..], Vec::as_slice);
    let is_wanted = |log: &Value| {
        ["address", "blockHash"].iter().all(|member| allows(&filter[member], &log[member]))
            && topics.iter().enumerate().all(|(at, wanted)| allows(wanted, &log["topics"][at]))
    };
    Ok(chain.transactions(first, last).flat_map(|it| logs(chain, it)).filter(is_wanted).collect())
}

/// A filter's entry is a wildcard, one value, or a list of alternatives.
fn allows(wanted: &Value, found: &Value) -> bool {
    match wanted {
        Value::Array(any) => any.is_empty() || any.iter().any(|wanted| allows(wanted, found)),
        Value::String(one) => found.as_str().is_some_and(|found| found.eq_ignore_ascii_case(one)),
        other => other.is_null(),
    }
}

/// The topics and the data of an event.
fn encode(event: &Event) -> ([[u8; 32]; 3], Vec<u8>) {
    let topics = |signature: &str, address: Address, last| {
        [keccak256(signature).0, address.into_word().0, last]
    };
    match *event {
        Event::Used { authorizer, nonce } => {
            (topics("AuthorizationUsed(address,bytes32)", authorizer, nonce.0), Vec::new())
        }
        Event::Canceled { authorizer, nonce } => {
            (topics("AuthorizationCanceled(address,bytes32)", authorizer, nonce.0), Vec::new())
        }
        Event::Transfer { from, to, value } => (
            topics("Transfer(address,address,uint256)", from, to.into_word().0),
            value.0.to_be_bytes_vec(),
        ),
    }
}

fn logs(chain: &Chain, transaction: &Transaction) -> Vec<Value> {
    let Transaction { hash, block, events } = transaction;
    let log = |(index, (topics, data)): (u64, ([[u8; 32]; 3], Vec<u8>))| {
        json!({
            "address": hex::encode_prefixed(chain.token.address),
            "topics": topics.map(hex::encode_prefixed), "data": hex::encode_prefixed(data),
            "blockNumber": quantity(block.number), "blockHash": block_hash(block.number),
            "blockTimestamp": quantity(block.time.0), "transactionHash": hash,
            "transactionIndex": "0x0", "logIndex": quantity(index), "removed": false,
        })
    };
    (0..).zip(events.iter().map(encode)).map(log).collect()
}

fn receipt(chain: &Chain, transaction: &Transaction) -> Value {
    let Transaction { hash, block, events } = transaction;
    let mut bloom = Bloom::ZERO;
    for topic in events.iter().flat_map(|event| encode(event).0) {
        bloom.accrue(BloomInput::Raw(chain.token.address.as_slice()));
        bloom.accrue(BloomInput::Raw(&topic));
    }
    json!({
        "transactionHash": hash, "transactionIndex": "0x0", "type": "0x2",
        "blockNumber": quantity(block.number), "blockHash": block_hash(block.number),
        "from": hex::encode_prefixed(Address::ZERO), "to": hex::encode_prefixed(chain.token.address),
        "status": quantity((!events.is_empty()).into()), "contractAddress": null,
        "gasUsed": "0x0", "cumulativeGasUsed": "0x0", "effectiveGasPrice": "0x0",
        "logs": logs(chain, transaction), "logsBloom": hex::encode_prefixed(bloom),
    })
}

/// `authorizationState` at any block, and `balanceOf` at the latest.
fn call(chain: &Chain, call: &Value, at_block: u64) -> Result<Value, RpcError> {
    if at_block > chain.blocks.latest() {
        return Err(RpcError(-32000, "header not found"));
    }
    if call["to"].as_str().and_then(|to| to.parse().ok()) != Some(chain.token.address) {
        // So a node answers for an address that has no code.
        return Ok("0x".into());
    }
    let input = call["input"].as_str().or(call["data"].as_str()).unwrap_or_default();
    let input = hex::decode(input).or(Err(BAD_PARAMS))?;
    let words =
        |signature: &str| Some(input.strip_prefix(&keccak256(signature)[..4])?.as_chunks().0);
    let address = |word: &[u8; 32]| Address::from_word(word.into());
    if let Some([authorizer, nonce]) = words("authorizationState(address,bytes32)") {
        let used = chain.is_used(address(authorizer), Nonce(*nonce), at_block);
        Ok(format!("{:#066x}", u8::from(used)).into())
    } else if let Some([wallet]) = words("balanceOf(address)") {
        if chain.transactions(at_block.saturating_add(1), u64::MAX).next().is_some() {
            return Err(RpcError(-32000, "historical balances are not available"));
        }
        Ok(hex::encode_prefixed(chain.balance(address(wallet)).0.to_be_bytes_vec()).into())
    } else {
        Err(RpcError(3, "execution reverted"))
    }
}

fn quantity(number: u64) -> Value {
    format!("{number:#x}").into()
}

fn block_hash(number: u64) -> Digest {
    Digest::sha256_of_parts(&[b"block", &number.to_be_bytes()])
}
