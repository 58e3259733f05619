//! Saved pieces of a chain: logs and receipts in JSON, and explorers' CSV exports.

mod cells;
mod export;
mod json;

use std::io::{self, BufReader, Read};
use std::str::FromStr;

use x402_receipt::{Account, Address, InvalidValue, Network, Token};

use crate::Collector;

/// What the person who gives a file says about it.
#[derive(Debug, Clone, Copy, Default)]
pub struct FileOptions<'a> {
    /// Its chain. No format says; without this, a known USDC is taken to be on its own chain.
    pub chain_id: Option<u64>,
    /// Tokens whose decimals an export needs. One without token addresses needs exactly one.
    pub tokens: &'a [NamedToken],
}

/// A token and its decimals. It reads from a network's name, which stands for its USDC, from a
/// known token's address, or from `ADDRESS:DECIMALS`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct NamedToken {
    /// Its contract.
    pub address: Address,
    /// How many decimal places an atomic unit is.
    pub decimals: u8,
}

/// Why a file could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FileError {
    /// Reading failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It is not logs or transaction receipts in JSON.
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    /// It is not CSV.
    #[error(transparent)]
    Csv(#[from] csv::Error),
    /// It is in no known format.
    #[error(
        "this is neither JSON logs nor an explorer's CSV export of token transfers, whose header names a transaction hash, a sender, a recipient and an amount"
    )]
    UnknownFormat,
    /// An export does not say which token it lists.
    #[error(
        "the export has no column of token addresses; name its one token with --token, as in --token base"
    )]
    TokenNotNamed,
    /// A cell of an export cannot be read, or can be read in two ways.
    #[error("line {line}, column {column}: {problem}")]
    Cell {
        /// The line, from 1.
        line: u64,
        /// The column's heading.
        column: String,
        /// What is wrong, and what to do.
        problem: String,
    },
}

fn known(address: Address) -> Option<&'static Token> {
    Token::all().iter().find(|token| token.address == address)
}

impl FileOptions<'_> {
    fn chain_of(&self, token: Address) -> Option<u64> {
        self.chain_id.or_else(|| Some(known(token)?.chain_id))
    }

    fn decimals_of(&self, token: Address) -> Option<u8> {
        let named = self.tokens.iter().find(|named| named.address == token);
        known(token).map(|known| known.decimals).or(named.map(|named| named.decimals))
    }
}

impl NamedToken {
    /// The most decimals that a token is taken to have.
    pub const MOST_DECIMALS: u8 = 36;
}

impl FromStr for NamedToken {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let read = || {
            if let Some(usdc) = text.parse::<Network>().ok().as_ref().and_then(Token::usdc) {
                return Some(Self { address: usdc.address, decimals: usdc.decimals });
            }
            let (address, stated) = match text.split_once(':') {
                Some((address, decimals)) => (address, Some(decimals.parse().ok()?)),
                None => (text, None),
            };
            let address = Account::parse_typed_address(address).ok()?;
            let decimals = known(address).map(|token| token.decimals).or(stated)?;
            (decimals <= Self::MOST_DECIMALS && stated.is_none_or(|stated| stated == decimals))
                .then_some(Self { address, decimals })
        };
        read().ok_or(InvalidValue {
            expected: "a network whose USDC is meant, such as base, or ADDRESS:DECIMALS",
        })
    }
}

impl Collector {
    /// Adds a file of UTF-8 text in any of the formats, reading it as a stream.
    pub fn add_file(&mut self, text: impl Read, options: FileOptions<'_>) -> Result<(), FileError> {
        const HEAD_BYTES: u64 = 64 << 10;
        let (mut text, mut head) = (text, Vec::new());
        text.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
        let whole = BufReader::with_capacity(1 << 20, head.as_slice().chain(text));
        if let Some(b'[' | b'{') = head.trim_ascii_start().first() {
            json::read(whole, options, self)
        } else {
            let layout = export::Layout::of(&head).ok_or(FileError::UnknownFormat)?;
            export::read(whole, layout, options, self)
        }
    }
}
