//! `--dry-run`: the terms, and what the signed offer proves.

use std::io::Write as _;

use anyhow::Result;
use x402_receipt::{OfferStanding, Standing, Terms};
use x402_receipt_buyer::{Quoted, quote};

use super::{Exit, Run};
use crate::terminal::{FAINT, STRONG};

impl Run<'_> {
    /// It needs no wallet, and changes neither the ledger nor the trust file.
    pub(super) async fn dry_run(&self) -> Result<Exit> {
        let mut out = anstream::stdout();
        let quote = match quote(&self.config, &self.order).await {
            Ok(Quoted::Priced(quote)) => quote,
            Ok(Quoted::Free(answer)) if answer.status.is_success() => {
                writeln!(out, "The seller asks for no payment, and answered {}.", answer.status)?;
                return Ok(Exit::Delivered);
            }
            Ok(Quoted::Free(answer)) => return Ok(self.narrator.not_served(&answer)),
            Err(declined) => return Ok(self.narrator.declined(&declined)),
        };
        for (at, ((_, read), judged)) in quote.challenge.accepts().zip(&quote.terms).enumerate() {
            let Ok(terms) = read else {
                writeln!(out, "{FAINT}terms that cannot be read{FAINT:#}")?;
                continue;
            };
            writeln!(out, "{STRONG}{}{STRONG:#} to {}", terms.money(), terms.pay_to)?;
            match (judged, &quote.choice) {
                (Err(unpayable), _) => writeln!(out, "  {unpayable}")?,
                (Ok(_), Some((chosen, offer))) if *chosen == at => {
                    writeln!(out, "  offer: {}", describe(offer, &terms))?;
                }
                (Ok(_), _) => writeln!(out, "  {FAINT}not the first of the cheapest{FAINT:#}")?,
            }
        }
        Ok(match quote.payable() {
            Ok(terms) => {
                writeln!(out, "A new purchase would pay {}.", terms.money())?;
                writeln!(
                    out,
                    "{FAINT}The ledger, with its open purchases and the day's spending, was not read.{FAINT:#}"
                )?;
                Exit::Delivered
            }
            Err(declined) => self.narrator.declined(&declined),
        })
    }
}

fn describe(offer: &OfferStanding, terms: &Terms) -> String {
    match offer {
        OfferStanding::Absent => "none that can be checked".into(),
        OfferStanding::Contradicted => {
            "failed: no signed offer is of these terms for this URL".into()
        }
        OfferStanding::Signed(key, Standing::Pinned | Standing::Listed) => {
            format!("verified: signed by {key}, a trusted key")
        }
        OfferStanding::Signed(key, Standing::Unknown) if key.address() == terms.pay_to.evm() => {
            format!("verified: signed by {key}, the payee")
        }
        OfferStanding::Signed(key, Standing::Unknown) => {
            format!("unproven: signed by {key}, of which nothing is known; see `receipt trust add`")
        }
        OfferStanding::Signed(key, _) => format!("failed: {key} may not sign for this origin"),
    }
}
