//! Reading the key that pays: from a file or the environment, and never from an argument.

use std::io::{IsTerminal as _, Write as _};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use eth_keystore::{CryptoJson, KdfparamsType, KeystoreError};
use serde_json::{Value, json};
use x402_receipt::{Algorithm, SigningKey};
use x402_receipt_buyer::Wallet;
use zeroize::Zeroizing;

use crate::files;
use crate::terminal::may_be_secret;

const KEY_VARIABLE: &str = "RECEIPT_WALLET_KEY";
const PASSWORD_VARIABLE: &str = "RECEIPT_WALLET_PASSWORD";

#[derive(Debug, clap::Args)]
pub struct WalletFlags {
    /// A file with the paying key, in hex or as an encrypted keystore [default: the hex key in
    /// RECEIPT_WALLET_KEY]
    #[arg(long = "wallet", value_name = "KEYFILE", env = "RECEIPT_WALLET", hide_env_values = true)]
    pub file: Option<PathBuf>,
    /// A file with the keystore's password [default: RECEIPT_WALLET_PASSWORD, or a prompt]
    #[arg(long, value_name = "FILE")]
    pub password_file: Option<PathBuf>,
}

pub fn load(flags: &WalletFlags) -> Result<Wallet> {
    let key = match &flags.file {
        Some(path) => read_file(path, flags)?,
        None => {
            let text = std::env::var(KEY_VARIABLE).map(Zeroizing::new).map_err(|_| {
                anyhow!("no wallet; name a key file with --wallet, or set {KEY_VARIABLE}")
            })?;
            text.parse().context(KEY_VARIABLE)?
        }
    };
    Ok(Wallet::local(key)?)
}

fn read_file(path: &Path, flags: &WalletFlags) -> Result<SigningKey> {
    ensure!(
        path.exists() || !may_be_secret(&path.to_string_lossy()),
        "--wallet takes the name of a file, and never a key, which other users could see; \
         put the key in a file or in {KEY_VARIABLE}"
    );
    let text = Zeroizing::new(files::read_text(path, files::KEY_BYTES)?);
    let json: Value = serde_json::from_str(&text).unwrap_or_default();
    // ethers writes the member's name with a capital.
    let key = match json.get("crypto").or_else(|| json.get("Crypto")) {
        Some(crypto) => decrypt(crypto, flags),
        None => text.parse().map_err(Into::into),
    };
    key.with_context(|| path.display().to_string())
}

fn decrypt(crypto: &Value, flags: &WalletFlags) -> Result<SigningKey> {
    check_parameters(&serde_json::from_value(crypto.clone()).context("not a version 3 keystore")?)?;
    let password = password(flags)?;
    // The library reads only files, and only in one spelling. What is copied is still encrypted.
    let mut copy = tempfile::NamedTempFile::new()?;
    let id = "00000000-0000-0000-0000-000000000000";
    write!(copy, "{}", json!({ "version": 3, "id": id, "crypto": crypto }))?;
    let secret = match eth_keystore::decrypt_key(copy.path(), password.as_bytes()) {
        Err(KeystoreError::MacMismatch) => bail!("the password is wrong"),
        secret => Zeroizing::new(secret?),
    };
    let secret = secret.as_slice().try_into().context("the keystore holds no 32-byte key")?;
    Ok(SigningKey::from_bytes(Algorithm::Eip712, secret)?)
}

/// The library trusts these, and would panic or take all memory on a damaged file.
fn check_parameters(crypto: &CryptoJson) -> Result<()> {
    const MOST_SCRYPT_BLOCKS: u128 = 8 << 20;
    const MOST_PBKDF2_ROUNDS: u32 = 10_000_000;
    let is_usual = match &crypto.kdfparams {
        KdfparamsType::Pbkdf2 { c, dklen, prf, .. } => {
            *dklen >= 32 && *c <= MOST_PBKDF2_ROUNDS && prf == "hmac-sha256"
        }
        KdfparamsType::Scrypt { dklen, n, p, r, .. } => {
            let blocks = [n, r, p].map(|factor| u128::from(*factor)).iter().product::<u128>();
            *dklen >= 32 && n.is_power_of_two() && blocks <= MOST_SCRYPT_BLOCKS
        }
    };
    ensure!(
        is_usual && crypto.cipher == "aes-128-ctr" && crypto.cipherparams.iv.len() == 16,
        "the keystore's cipher or key derivation is not one that wallets use"
    );
    Ok(())
}

fn password(flags: &WalletFlags) -> Result<Zeroizing<String>> {
    if let Some(path) = &flags.password_file {
        let text = Zeroizing::new(files::read_text(path, files::KEY_BYTES)?);
        return Ok(text.lines().next().unwrap_or_default().to_owned().into());
    }
    if let Ok(password) = std::env::var(PASSWORD_VARIABLE) {
        return Ok(password.into());
    }
    ensure!(
        std::io::stderr().is_terminal(),
        "it is encrypted; give its password with --password-file or {PASSWORD_VARIABLE}"
    );
    Ok(rpassword::prompt_password("Password of the keystore: ")?.into())
}
