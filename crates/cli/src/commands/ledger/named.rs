//! Finding the purchase that a person names.

use std::io::Write;

use anyhow::{Result, bail};
use x402_receipt::Side;
use x402_receipt_ledger::{Ledger, Name, Record};

use super::list;

#[derive(Debug, clap::Args)]
pub struct NameArg {
    /// An operation id, a nonce or a transaction
    // Parsed later, because clap repeats a bad value, and this may be a misplaced URL.
    #[arg(value_name = "NAME")]
    name: String,
}

impl NameArg {
    /// Everything that the name can stand for. With NAME forgotten, it is the ledger that ends up here.
    pub fn readings(&self) -> Result<Vec<Name>> {
        let names = Name::readings(self.name.trim());
        if names.is_empty() || self.name.contains("://") || self.name.ends_with(".db") {
            bail!("NAME must be an operation id, a nonce or a transaction, and comes after LEDGER");
        }
        Ok(names)
    }

    /// The records with the name, and of `side` if that is given. If there is none, it says so.
    pub async fn all(&self, ledger: &Ledger, side: Option<Side>) -> Result<Vec<Record>> {
        let names = self.readings()?;
        let mut records = Vec::<Record>::new();
        for name in &names {
            let mut found = ledger.find(name).await?;
            found.retain(|new| records.iter().all(|known| known.key() != new.key()));
            records.extend(found);
        }
        records.retain(|record| side.is_none_or(|side| side == record.evidence.recorded_by));
        if records.is_empty() {
            writeln!(
                anstream::stderr(),
                "The ledger has no {} with that operation id, nonce or transaction. \
                 `receipt ledger list` shows the names.",
                side.map_or("purchase".to_owned(), |side| format!("{side}'s record"))
            )?;
        }
        Ok(records)
    }

    /// The only such record. If there are several, it lists them, followed by `advice`.
    pub async fn one(
        &self,
        ledger: &Ledger,
        side: Option<Side>,
        advice: &str,
    ) -> Result<Option<Record>> {
        let mut records = self.all(ledger, side).await?;
        if records.len() <= 1 {
            return Ok(records.pop());
        }
        let mut out = anstream::stderr().lock();
        writeln!(out, "{} records have that name:", records.len())?;
        for (index, record) in records.iter().enumerate() {
            list::write_row(&mut out, record, index == 0)?;
        }
        writeln!(out, "{advice}")?;
        Ok(None)
    }
}
