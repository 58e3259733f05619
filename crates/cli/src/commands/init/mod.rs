//! `receipt init`.

use std::ffi::OsStr;
use std::fs;
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use x402_receipt::{Account, Address, Algorithm, Origin, SigningKey};

use super::serve::config::{DEFAULT_LISTEN, DEFAULT_PATH};
use super::{keygen, sandbox};
use crate::files;
use crate::terminal::STRONG;

const KEY_FILE: &str = "seller.key";
/// The payee until the seller names its own. The gate refuses it on a real network.
pub const PLACEHOLDER_PAYEE: Address = Address::repeat_byte(0x11);

const AFTER_HELP: &str = "\
The config is for a gate in front of `receipt sandbox`, so it runs as it is. Neither file is ever \
overwritten, and a seller.key that is already there is used.

Examples:
  receipt init
  receipt init shop --hook --public-url https://api.example.com --upstream http://127.0.0.1:3000

Exit codes:
  0  the files are written
  2  bad usage, or there is a config already";

#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The folder for receipt.toml and seller.key [default: this one]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
    /// Write a config for the hook, in front of an x402 seller that you already run
    #[arg(long, requires = "upstream")]
    hook: bool,
    /// The origin at which buyers reach you [default: the address that is listened on]
    #[arg(long, value_name = "URL")]
    public_url: Option<Origin>,
    /// The service behind the server [default: the sandbox's sample service]
    #[arg(long, value_name = "URL")]
    upstream: Option<Origin>,
    /// The address that is paid
    // Parsed later, because clap repeats a bad value, which may be a wallet's private key.
    #[arg(long, value_name = "ADDRESS", conflicts_with = "hook")]
    pay_to: Option<String>,
    /// How a new key signs
    #[arg(long, default_value = "eip712", ignore_case = true, value_parser = keygen::algorithms())]
    alg: Algorithm,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let folder = args.folder.as_deref().unwrap_or(Path::new(""));
    let (config_path, key_path) = (folder.join(DEFAULT_PATH), folder.join(KEY_FILE));
    let pay_to = args.pay_to.as_deref().map_or(Ok(PLACEHOLDER_PAYEE), Account::parse_typed_address);
    let pay_to = pay_to.context("--pay-to")?;
    ensure!(!config_path.exists(), "{} exists, and is never overwritten", config_path.display());
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;

    let (key, verb) = if key_path.exists() {
        (files::read_key(&key_path)?, "Kept")
    } else {
        (keygen::create_key(&key_path, args.alg)?, "Wrote")
    };
    files::create_private(&config_path, config(&args, &key, pay_to).as_bytes())?;

    let mut out = anstream::stdout();
    writeln!(out, "Wrote {}", config_path.display())?;
    writeln!(out, "{verb} {}, which signs as {STRONG}{}{STRONG:#}", key_path.display(), key.id())?;
    let serve = command_line(["serve".as_ref(), "--config".as_ref(), config_path.as_os_str()])?;
    if args.hook {
        writeln!(out, "\nTest it, and run it:\n  {serve} --check\n  {serve}")?;
    } else {
        let (sandbox, url) = (command_line(["sandbox"])?, public_url(&args) + "/report");
        let keygen = command_line(["keygen", "--out", "wallet.key"])?;
        let fetch = command_line(["fetch", &url, "--wallet", "wallet.key", "--max-price", "0.01"])?;
        writeln!(
            out,
            "\nTry it with no real money. Run these two, each in a terminal of its own:"
        )?;
        writeln!(out, "  {sandbox}\n  {serve}\nThen buy:\n  {keygen}\n  {fetch}")?;
    }
    Ok(ExitCode::SUCCESS)
}

/// A command for a shell. It names this program as the user did, since it may not be on the path.
pub fn command_line(args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<String> {
    let text = |word: &OsStr| word.to_string_lossy().into_owned();
    let mut words = vec![text(&std::env::args_os().next().unwrap_or("receipt".into()))];
    words.extend(args.into_iter().map(|word| text(word.as_ref())));
    Ok(shlex::try_join(words.iter().map(String::as_str))?)
}

fn public_url(args: &Args) -> String {
    args.public_url.as_ref().map_or_else(|| format!("http://{DEFAULT_LISTEN}"), Origin::to_string)
}

fn config(args: &Args, key: &SigningKey, pay_to: Address) -> String {
    let tables = if args.hook { "" } else { include_str!("gate.toml") };
    let sample_service = || format!("http://{}", sandbox::DEFAULT_SERVICE);
    let blanks = [
        ("{listen}", DEFAULT_LISTEN.to_string()),
        ("{public_url}", public_url(args)),
        ("{upstream}", args.upstream.as_ref().map_or_else(sample_service, Origin::to_string)),
        ("{signer}", key.id().to_string()),
        ("{key}", KEY_FILE.into()),
        ("{sandbox}", sandbox::DEFAULT_LISTEN.into()),
        ("{network}", sandbox::DEFAULT_NETWORK.into()),
        ("{pay_to}", pay_to.to_string()),
    ];
    let template = [include_str!("common.toml"), tables].concat();
    blanks.iter().fold(template, |text, (blank, value)| text.replace(blank, value))
}
