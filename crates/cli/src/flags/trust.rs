//! `--signer`, `--trust` and `--payer`: which keys the person checking trusts.

use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use etcetera::BaseStrategy;
use x402_receipt::text::printable;
use x402_receipt::{
    Account, Address, InvalidValue, KeyId, Origin, Trust, TrustFile, did_web_origin, json,
};
use zeroize::Zeroizing;

use crate::files;
use crate::terminal::DOUBTFUL;

/// The most bytes of a trust file.
pub const TRUST_FILE_BYTES: usize = 64 << 20;

#[derive(Debug, clap::Args)]
pub struct TrustFlags {
    /// Trust only this key: an address, a DID or a JWK file (repeatable)
    #[arg(long = "signer", value_name = "KEY")]
    pub signers: Vec<String>,
    #[command(flatten)]
    pub file: TrustFileFlag,
}

#[derive(Debug, clap::Args)]
pub struct TrustFileFlag {
    /// The trust file [default: x402-receipt/trust.json in your config folder]
    #[arg(long = "trust", value_name = "FILE", env = "RECEIPT_TRUST", global = true)]
    named: Option<PathBuf>,
}

#[derive(Debug, clap::Args)]
pub struct PayerFlag {
    /// Vouch for this payer's payments, so that their payees may sign (repeatable)
    #[arg(long = "payer", value_name = "ADDRESS")]
    // Parsed later, because clap repeats a bad value, which may be a wallet's private key.
    payers: Vec<String>,
}

impl PayerFlag {
    pub fn parse(&self) -> Result<Vec<Address>> {
        let payers = self.payers.iter().map(|text| Account::parse_typed_address(text));
        payers.collect::<Result<_, _>>().context("--payer")
    }
}

impl TrustFlags {
    /// The trust file and the pinned keys. The caller adds any payers.
    pub fn load(&self) -> Result<Trust> {
        self.with_pinned(self.file.read()?)
    }

    /// The same, for a command that creates the trust file when it learns a key.
    pub fn load_or_start(&self) -> Result<Trust> {
        self.with_pinned(self.file.read_or_start()?)
    }

    fn with_pinned(&self, file: TrustFile) -> Result<Trust> {
        let mut pinned = Vec::new();
        for signer in &self.signers {
            pinned.extend(keys_named(signer, &file, Retired::Exclude).context("--signer")?);
        }
        Ok(Trust { pinned, file, payers: Vec::new() })
    }
}

impl TrustFileFlag {
    pub fn path(&self) -> Result<PathBuf> {
        match &self.named {
            Some(path) => Ok(path.clone()),
            None => {
                Ok(etcetera::choose_base_strategy()?.config_dir().join("x402-receipt/trust.json"))
            }
        }
    }

    /// The trust file, or a new one if there is no file or, as `mktemp` leaves it, an empty one.
    pub fn read_or_start(&self) -> Result<TrustFile> {
        match self.path().map(fs::metadata) {
            Ok(Err(error)) if error.kind() == io::ErrorKind::NotFound => Ok(TrustFile::default()),
            Ok(Ok(file)) if file.is_file() && file.len() == 0 => Ok(TrustFile::default()),
            _ => self.read(),
        }
    }

    /// Says so if a file that is named would be started: the name may be mistyped.
    pub fn warn_if_new(&self) {
        if let Some(path) = self.named.as_ref().filter(|path| !path.exists()) {
            let _ = writeln!(
                anstream::stderr(),
                "{DOUBTFUL}warning:{DOUBTFUL:#} there is no trust file at {}, so this starts one; \
                 the keys and revocations in your others do not apply",
                printable(&path.to_string_lossy())
            );
        }
    }

    /// A file that was named must exist: a mistyped name would drop its revocations.
    pub fn read(&self) -> Result<TrustFile> {
        match self.path() {
            Ok(path) if self.named.is_some() || path.try_exists()? => read_trust_file(&path),
            _ => Ok(TrustFile::default()),
        }
    }
}

fn read_trust_file(path: &Path) -> Result<TrustFile> {
    TrustFile::from_json(&files::read_text(path, TRUST_FILE_BYTES)?)
        .with_context(|| path.display().to_string())
}

/// Whether a `did:web` stands for the keys that were retired too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Retired {
    Include,
    Exclude,
}

/// The keys that a `KEY` argument names. Errors never repeat it: it may be a private key.
pub fn keys_named(text: &str, file: &TrustFile, retired: Retired) -> Result<Vec<KeyId>> {
    let text = text.trim();
    if let Some(origin) = did_web_origin(text) {
        // A did:web has no scheme, and on loopback its origin may be plain HTTP.
        let plain =
            format!("http://{}", origin.authority()).parse().ok().filter(Origin::is_loopback);
        let keys =
            file.speaking_for(plain.as_ref().unwrap_or(&origin)).flat_map(|listed| &listed.keys);
        let keys: Vec<_> = keys
            .filter(|trusted| !text.contains('#') || trusted.kids.iter().any(|kid| kid == text))
            .filter(|trusted| retired == Retired::Include || trusted.retired_at.is_none())
            .map(|trusted| trusted.key.clone())
            .collect();
        ensure!(
            !keys.is_empty(),
            "the trust file has no key for this did:web; run `receipt trust add {origin}` first"
        );
        return Ok(keys);
    }
    match typed_key(text) {
        Ok(key) => Ok(vec![key]),
        Err(_) if Path::new(text).is_file() => key_in_file(Path::new(text)).map(|key| vec![key]),
        Err(cause) => bail!("{cause}, or the name of a JWK file"),
    }
}

/// A mistyped address would trust nobody, or leave a stolen key unrevoked, so its checksum counts.
fn typed_key(text: &str) -> Result<KeyId, InvalidValue> {
    let key = text.parse()?;
    if text.starts_with("did:") {
        Ok(key)
    } else {
        Account::parse_typed_address(text).map(KeyId::from)
    }
}

/// A JWK, or an identifier as `receipt keygen` prints it.
fn key_in_file(path: &Path) -> Result<KeyId> {
    let text = Zeroizing::new(files::read_text(path, files::KEY_BYTES)?);
    match text.trim() {
        jwk if jwk.starts_with('{') => {
            json::parse(jwk.as_bytes()).and_then(|jwk| KeyId::from_jwk(&jwk)).map_err(Error::from)
        }
        identifier => typed_key(identifier).map_err(|cause| anyhow!("{cause}, or a JWK")),
    }
    .with_context(|| path.display().to_string())
}
