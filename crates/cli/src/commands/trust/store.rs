//! Changing the trust file so that neither a crash nor a second editor loses anything.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use x402_receipt::TrustFile;

use crate::files;
use crate::flags::trust::{TRUST_FILE_BYTES, TrustFileFlag};

/// Reads the trust file, applies `change` and writes the result, all under one lock.
pub fn edit<T>(
    flag: &TrustFileFlag,
    change: impl FnOnce(&mut TrustFile) -> Result<T>,
) -> Result<T> {
    let path = flag.path()?;
    ensure!(path != Path::new("-"), "--trust: standard input cannot be edited; name a file");
    let _lock = lock(&path).with_context(|| format!("cannot lock {}", path.display()))?;
    let before = flag.read_or_start()?;
    let mut file = before.clone();
    let outcome = change(&mut file)?;
    if file != before {
        let text = file.to_json();
        ensure!(
            text.len() <= TRUST_FILE_BYTES,
            "{} would be over the limit of {TRUST_FILE_BYTES} bytes",
            path.display()
        );
        files::replace(&path, |out| Ok(out.write_all(text.as_bytes())?))?;
    }
    Ok(outcome)
}

/// The trust file is replaced by each edit, so the lock is on a file beside it that stays.
fn lock(path: &Path) -> io::Result<File> {
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    let mut name = path.into_os_string();
    name.push(".lock");
    let file = File::options().create(true).append(true).open(PathBuf::from(name))?;
    file.lock()?;
    Ok(file)
}
