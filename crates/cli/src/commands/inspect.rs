//! `receipt inspect`: decodes x402 messages and receipts, and checks nothing.

use std::io::{self, IsTerminal as _, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use x402_receipt::text::{Quoted, printable};
use x402_receipt::{Challenge, Claims, Envelope, Money, Purchase, Settlement, header};

use super::verify::inputs::{Inputs, forms};
use super::verify::write_json_line;
use crate::terminal::{DOUBTFUL, FAINT, STRONG, error_line};

const AFTER_HELP: &str = "\
Examples:
  receipt inspect eyJzdWNjZXNzIjp0cnVlLCJuZXR3b3JrIjoiZWlwMTU1Ojg0NTMifQ==
  curl -si https://api.example.com/report | receipt inspect

Exit codes:
  0  it was decoded, which says nothing about whether it is true
  2  bad usage, or unreadable input (the rest is still shown)";

#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// A header, its value or a receipt; or any file that `verify` reads [default: standard input]
    #[arg(value_name = "TEXT|FILE")]
    inputs: Vec<PathBuf>,
    /// Print a line of JSON for each purchase or message
    #[arg(long)]
    json: bool,
}

/// One decoded message.
struct Part {
    /// Its member in the JSON output.
    member: &'static str,
    title: String,
    /// What its numbers mean.
    gloss: Vec<String>,
    json: Value,
}

pub fn run(Args { mut inputs, json }: Args) -> Result<ExitCode> {
    if inputs.is_empty() {
        ensure!(
            !io::stdin().is_terminal(),
            "give a header's value or a file, or - for standard input"
        );
        inputs.push("-".into());
    }
    let items = inputs.iter().flat_map(|input| {
        match input.to_str().filter(|text| is_pasted(text) && !input.exists()) {
            Some(text) => Inputs::of_text(text),
            None => Inputs::new(std::slice::from_ref(input)),
        }
    });
    let (mut shown, mut faults) = (0, 0);
    for item in items {
        match item.parse() {
            Ok(Some((file, found))) => {
                let mut text = Vec::new();
                if json {
                    write_json_line(&mut text, &as_json(&found.purchase));
                } else {
                    write_text(&mut text, &file.at(found.place), &found.purchase, shown == 0)?;
                }
                anstream::stdout().write_all(&text)?;
                shown += 1;
            }
            Ok(None) => {}
            Err(fault) => {
                let error = if faults == 0 { fault.into_error() } else { fault.error };
                writeln!(anstream::stderr(), "{}", error_line(&error))?;
                faults += 1;
            }
        }
    }
    ensure!(shown + faults > 0, "nothing of x402 was found\n{}", forms());
    Ok(if faults > 0 { crate::UNREADABLE.into() } else { ExitCode::SUCCESS })
}

/// Whether an argument is the thing itself: JSON, a header line, or base64 of JSON.
fn is_pasted(text: &str) -> bool {
    let text = text.trim_start_matches([' ', '\n', '"', '\'']);
    text.starts_with(['{', '['])
        || text.starts_with("ey")
        || text.starts_with("ew")
        || text.contains(": ")
}

fn as_json(purchase: &Purchase) -> Value {
    let mut line = json!({ "checked": false, "signed": [] });
    for Part { member, json, .. } in parts(purchase) {
        match line[member].as_array_mut() {
            Some(list) => list.push(json),
            None => line[member] = json,
        }
    }
    if let Some(key) = &purchase.duplicate_key {
        line["duplicateKey"] = key.as_str().into();
    }
    line
}

fn write_text(out: &mut Vec<u8>, source: &str, purchase: &Purchase, is_first: bool) -> Result<()> {
    if is_first {
        writeln!(
            out,
            "{DOUBTFUL}NOT CHECKED{DOUBTFUL:#}  this is only decoded: nothing is checked, and anyone could have written it."
        )?;
        writeln!(out, "             `receipt verify` checks it.")?;
    }
    if let Some(key) = &purchase.duplicate_key {
        writeln!(
            out,
            "\n{DOUBTFUL}The key {} appears twice{DOUBTFUL:#}; only its first value is shown.",
            Quoted(key)
        )?;
    }
    for Part { title, gloss, json, .. } in parts(purchase) {
        writeln!(out, "\n{STRONG}{title}{STRONG:#}  {FAINT}{source}{FAINT:#}")?;
        let json = format!("{json:#}");
        for line in gloss.iter().map(String::as_str).chain(json.lines()) {
            writeln!(out, "  {}", printable(line))?;
        }
    }
    Ok(())
}

fn parts(purchase: &Purchase) -> Vec<Part> {
    let Purchase { challenge, payment, settlement, envelope, .. } = purchase;
    let part = |member, title: &str, gloss, json: &Value| Part {
        member,
        title: title.into(),
        gloss,
        json: json.clone(),
    };
    let mut parts = Vec::new();
    if let Some(challenge) = challenge {
        let terms = challenge.accepts().filter_map(|(_, terms)| terms.ok()).map(|terms| {
            let money =
                Money { amount: terms.amount, asset: &terms.asset, network: &terms.network };
            format!("asks {money}, to {} ({})", terms.pay_to, terms.scheme)
        });
        parts.push(part("challenge", "Challenge", terms.collect(), challenge.json()));
    }
    parts.extend(challenge.iter().flat_map(Challenge::offers).map(signed));
    if let Some(payment) = payment {
        let authorized = payment.authorized(challenge.as_ref());
        let cap = if authorized.is_cap { "up to " } else { "" };
        let money = authorized.money().map(|money| format!("authorizes {cap}{money}"));
        let until = authorized.valid_before.map(|time| format!("expires at {time}"));
        parts.push(part(
            "payment",
            "Payment",
            money.into_iter().chain(until).collect(),
            payment.json(),
        ));
    }
    parts.extend(settlement.iter().map(|settlement| {
        part("settlement", "Settlement response", Vec::new(), settlement.json())
    }));
    let receipts = [Settlement::bound_receipt, Settlement::stock_receipt]
        .map(|receipt| receipt(settlement.as_ref()?));
    parts.extend(receipts.into_iter().flatten().chain(envelope).map(signed));
    parts
}

/// An envelope with its JWS opened. One that is malformed is shown as far as it decodes.
fn signed(envelope: &Value) -> Part {
    let mut json = envelope.clone();
    if let Some(compact) = envelope["signature"].as_str().filter(|_| envelope["format"] == "jws") {
        let mut segments = compact
            .split('.')
            .map(|segment| header::decode(segment.as_bytes()).ok().map(|json| json.value));
        json = json!({ "format": "jws", "header": segments.next().flatten(), "payload": segments.next().flatten() });
    }
    let (title, gloss) = match Envelope::peek(envelope) {
        Ok((claims, _)) => {
            let money = match &claims {
                Claims::Bound(receipt) => Some(receipt.money()),
                Claims::Offer(offer) => Some(Money {
                    amount: offer.amount,
                    asset: &offer.asset,
                    network: &offer.network,
                }),
                _ => None,
            };
            let issued = claims.receipt().map(|receipt| format!("dated {}", receipt.issued_at));
            let gloss = money.map(|money| format!("for {money}")).into_iter().chain(issued);
            (format!("Signed {}", claims.kind().title()), gloss.collect())
        }
        Err(error) => (
            "Signed envelope".to_owned(),
            vec![format!("cannot be read as a receipt or an offer: {error}")],
        ),
    };
    Part { member: "signed", title, gloss, json }
}
