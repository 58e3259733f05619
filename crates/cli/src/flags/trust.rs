//! `--signer` and `--trust`: which keys the person checking trusts.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use etcetera::BaseStrategy;
use x402_receipt::{KeyId, Trust, TrustFile, did_web_origin, json};

use crate::files;

const TRUST_FILE_BYTES: usize = 64 << 20;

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
    #[arg(long = "trust", value_name = "FILE", env = "RECEIPT_TRUST")]
    named: Option<PathBuf>,
}

impl TrustFlags {
    /// The trust file and the pinned keys. The caller adds any payers.
    pub fn load(&self) -> Result<Trust> {
        let file = self.file.read()?;
        let mut pinned = Vec::new();
        for signer in &self.signers {
            pinned.extend(keys_named(signer, &file).context("--signer")?);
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

    /// A file that was named must exist: a mistyped name would drop its revocations.
    pub fn read(&self) -> Result<TrustFile> {
        match self.path() {
            Ok(path) if self.named.is_some() || path.try_exists()? => read_trust_file(&path),
            _ => Ok(TrustFile::default()),
        }
    }
}

pub fn read_trust_file(path: &Path) -> Result<TrustFile> {
    TrustFile::from_json(&files::read_text(path, TRUST_FILE_BYTES)?)
        .with_context(|| path.display().to_string())
}

/// The keys that a `KEY` argument names. Errors never repeat it: it may be a private key.
pub fn keys_named(text: &str, file: &TrustFile) -> Result<Vec<KeyId>> {
    if let Some(origin) = did_web_origin(text) {
        let keys = file.origin(&origin).into_iter().flat_map(|listed| &listed.keys);
        let keys = keys
            .filter(|trusted| !text.contains('#') || trusted.kids.iter().any(|kid| kid == text));
        let keys: Vec<_> = keys
            .filter(|trusted| trusted.retired_at.is_none())
            .map(|trusted| trusted.key.clone())
            .collect();
        if keys.is_empty() {
            bail!(
                "the trust file has no key for this did:web; run `receipt trust add {origin}` first"
            );
        }
        return Ok(keys);
    }
    match text.parse() {
        Ok(key) => Ok(vec![key]),
        Err(_) if Path::new(text).is_file() => {
            let jwk = files::read_text(Path::new(text), files::KEY_BYTES)?;
            Ok(vec![
                json::parse(jwk.as_bytes())
                    .and_then(|jwk| KeyId::from_jwk(&jwk))
                    .context(text.to_owned())?,
            ])
        }
        Err(cause) => bail!("{cause}, or the name of a JWK file"),
    }
}
