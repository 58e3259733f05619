//! Logs in JSON, however they are wrapped: in arrays, in transaction receipts, in JSON-RPC
//! replies, or one after another.

use std::fmt;
use std::io::{BufReader, Read};

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use x402_receipt::Finality;

use super::{FileError, FileOptions};
use crate::Collector;
use crate::log::Log;

pub(super) fn read(
    text: BufReader<impl Read>,
    options: FileOptions<'_>,
    collector: &mut Collector,
) -> Result<(), FileError> {
    let mut json = serde_json::Deserializer::from_reader(text);
    let mut logs = Logs { options, collector };
    // `end` only looks at what comes next, so it also tells whether another value follows.
    while let Err(more) = json.end() {
        if more.is_io() {
            return Err(more.into());
        }
        logs.deserialize(&mut json)?;
    }
    Ok(())
}

struct Logs<'a> {
    options: FileOptions<'a>,
    collector: &'a mut Collector,
}

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "camelCase")]
enum Member {
    Result,
    Logs,
    Error,
    Address,
    Topics,
    Data,
    BlockHash,
    BlockNumber,
    #[serde(alias = "timeStamp")]
    BlockTimestamp,
    TransactionHash,
    #[serde(alias = "index")]
    LogIndex,
    Removed,
    #[serde(other)]
    Other,
}

impl<'de> DeserializeSeed<'de> for &mut Logs<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Logs<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("logs or a transaction receipt")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(&mut *self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        let (mut address, mut topics, mut data, mut removed) = (None, None, None, None);
        let (mut block_hash, mut block_number, mut block_timestamp) = (None, None, None);
        let (mut transaction_hash, mut log_index, mut wraps_logs) = (None, None, false);
        while let Some(member) = members.next_key()? {
            match member {
                Member::Result | Member::Logs => {
                    members.next_value_seed(&mut *self)?;
                    wraps_logs = true;
                }
                Member::Error => {
                    if members.next_value::<Option<IgnoredAny>>()?.is_some() {
                        return Err(A::Error::custom("a node's error was saved in place of logs"));
                    }
                }
                Member::Address => address = members.next_value()?,
                Member::Topics => topics = members.next_value()?,
                Member::Data => data = members.next_value()?,
                Member::BlockHash => block_hash = Some(members.next_value()?),
                Member::BlockNumber => block_number = Some(members.next_value()?),
                Member::BlockTimestamp => block_timestamp = members.next_value()?,
                Member::TransactionHash => transaction_hash = Some(members.next_value()?),
                Member::LogIndex => log_index = Some(members.next_value()?),
                Member::Removed => removed = members.next_value()?,
                Member::Other => drop(members.next_value::<IgnoredAny>()?),
            }
        }
        if wraps_logs {
            return Ok(());
        }
        // A pending log has these as null. One that lacks them would be dropped unnoticed.
        let lacks = |member| move || A::Error::custom(format_args!("a log has no `{member}`"));
        let log = Log {
            topics: topics.ok_or_else(lacks("topics"))?,
            address: address.ok_or_else(lacks("address"))?,
            data: data.ok_or_else(lacks("data"))?,
            block_hash: block_hash.ok_or_else(lacks("blockHash"))?,
            block_number: block_number.ok_or_else(lacks("blockNumber"))?,
            transaction_hash: transaction_hash.ok_or_else(lacks("transactionHash"))?,
            log_index: log_index.ok_or_else(lacks("logIndex"))?,
            block_timestamp,
            removed,
        };
        let token = log.address.evm().ok_or_else(|| A::Error::custom("`address` is no address"))?;
        self.collector.add_log(&log, self.options.chain_of(token), Finality::Unstated);
        Ok(())
    }
}
