//! `receipt fetch`.

mod args;
mod dry_run;
mod narrate;
mod output;
mod request;
mod seller_keys;
mod wallet;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
pub use args::Args;
use etcetera::BaseStrategy;
use narrate::Narrator;
use x402_receipt::{State, Verdict};
use x402_receipt_buyer::{
    Answer, Bought, Buyer, Config, Declined, FetchError, Fetched, Order, Wallet,
};
use x402_receipt_ledger::{Ledger, LedgerError, Location};

/// How a run ends. Bad usage is 2, as in every command.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Exit {
    Delivered = 0,
    CheckFailed = 1,
    RequirementUnmet = 3,
    NotCharged = 4,
    PossiblyCharged = 5,
}

/// One run of the command, once its arguments are known to be sound.
struct Run<'a> {
    args: &'a Args,
    order: Order,
    config: Config,
    narrator: Arc<Narrator>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    args.trust.file.warn_if_new();
    let narrator = Arc::new(Narrator::new(args.silent));
    let run = Run { order: request::order(&args)?, config: args.config()?, args: &args, narrator };
    let runtime = crate::small_runtime()?;
    let exit = if args.dry_run {
        runtime.block_on(run.dry_run())?
    } else {
        let ledger = args.ledger()?;
        output::check_destinations(&args, &ledger)?;
        let wallet = wallet::load(&args.wallet)?;
        runtime.block_on(run.buy(wallet, ledger))
    };
    // A name look-up that is still going on must not hold up the exit.
    runtime.shutdown_background();
    Ok(ExitCode::from(exit as u8))
}

/// Where purchases are recorded unless `--ledger` says otherwise. The file may not exist yet.
pub(crate) fn default_ledger() -> Result<PathBuf> {
    let folders = etcetera::choose_base_strategy().context("no home folder; name a ledger")?;
    Ok(folders.data_dir().join("x402-receipt/bought.db"))
}

impl Run<'_> {
    async fn buy(&self, wallet: Wallet, ledger: Location) -> Exit {
        let buyer = match self.open(wallet, ledger.clone()).await {
            Ok(buyer) => buyer,
            Err(declined) => return self.narrator.declined(&declined),
        };
        // Once the answer is in hand, the run goes to its end, so that its exit code is true.
        let fetched = tokio::select! {
            fetched = self.fetch(&buyer) => fetched,
            Ok(()) = tokio::signal::ctrl_c() => return self.narrator.interrupted(),
        };
        match fetched {
            Ok(Fetched::Free(answer)) => self.free(&answer),
            Ok(Fetched::Bought(bought)) => self.bought(&buyer, *bought, &ledger).await,
            Err(FetchError::Declined(declined)) => self.narrator.declined(&declined),
            Err(FetchError::Undelivered(undelivered)) => {
                if let Err(error) = output::write_evidence(self.args, &undelivered.evidence) {
                    self.narrator.warn(format_args!("{error:#}"));
                }
                self.narrator.undelivered(&undelivered);
                match undelivered.evidence.state {
                    State::Unpaid => Exit::NotCharged,
                    State::Settled | State::Unknown => Exit::PossiblyCharged,
                }
            }
        }
    }

    async fn fetch(&self, buyer: &Buyer) -> Result<Fetched, FetchError> {
        let fetched = buyer.fetch(&self.order).await;
        if let Err(FetchError::Declined(declined)) = &fetched
            && let Some(verifier) = self.learn_for_offer(declined).await
        {
            return buyer.clone().with_verifier(verifier).fetch(&self.order).await;
        }
        fetched
    }

    async fn open(&self, wallet: Wallet, location: Location) -> Result<Buyer, Declined> {
        if let (None, Location::File(path)) = (&self.args.ledger, &location)
            && let Some(folder) = path.parent()
        {
            std::fs::create_dir_all(folder).map_err(|error| {
                LedgerError::Unavailable(format!("cannot create {}: {error}", folder.display()))
            })?;
        }
        let buyer = Buyer::new(wallet, Ledger::open(location).await?, self.config.clone())?;
        let narrator = Arc::clone(&self.narrator);
        Ok(buyer.observed_by(move |step| narrator.step(step)))
    }

    fn free(&self, answer: &Answer) -> Exit {
        if !answer.status.is_success() {
            return self.narrator.not_served(answer);
        }
        if let Err(error) = output::write_answer(self.args, answer) {
            self.narrator.fail(format_args!("{error:#}"), "Nothing was paid; run it again.");
            return Exit::NotCharged;
        }
        self.narrator
            .note(format_args!("The seller asked for no payment, so there is no receipt."));
        self.exit_after_delivery(answer, Verdict::Unproven)
    }

    /// The purchase stays open until the answer is out, so a full disk or a kill costs no money.
    async fn bought(&self, buyer: &Buyer, mut bought: Bought, ledger: &Location) -> Exit {
        if let Err(error) = output::write_answer(self.args, &bought.answer) {
            return self.narrator.unwritten(&error, buyer.keep(&bought).await);
        }
        if let Err(error) = output::write_evidence(self.args, &bought.evidence) {
            self.narrator.evidence_unwritten(&error, &bought, ledger);
        }
        let acknowledged = buyer.acknowledge(&bought).await;
        if let Some(error) = bought.unrecorded.take().or(acknowledged.err()) {
            self.narrator.warn(format_args!(
                "{error}; the purchase stays open there, so the next one of it needs --new"
            ));
        }
        if let Some(verifier) = self.learn_for_receipt(&bought.report).await {
            bought.verify_with(&verifier);
        }
        let exit = self.exit_after_delivery(&bought.answer, bought.report.verdict());
        self.narrator.bought(&bought, exit);
        exit
    }

    fn exit_after_delivery(&self, answer: &Answer, verdict: Verdict) -> Exit {
        if let Some(cause) = &answer.undecoded {
            self.narrator.warn(format_args!("{cause}; it is written as it came, and unchecked"));
        }
        match verdict {
            Verdict::Failed => Exit::CheckFailed,
            Verdict::Unproven if self.args.require.is_some() => Exit::RequirementUnmet,
            Verdict::Unproven | Verdict::Verified => Exit::Delivered,
        }
    }
}
