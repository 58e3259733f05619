//! Reading and writing the files that people name on the command line.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use x402_receipt::SigningKey;
use zeroize::Zeroizing;

use crate::terminal::may_be_secret;

/// The most bytes of a key file.
pub const KEY_BYTES: usize = 16 << 10;

/// Opens a file, or standard input for `-`.
pub fn open(path: &Path) -> Result<Box<dyn Read + Send>> {
    if path == "-" {
        return Ok(Box::new(io::stdin()));
    }
    let cannot_read = || match path.to_string_lossy() {
        name if may_be_secret(&name) => {
            "cannot read a file whose name looks like a URL or a key, and is not shown".into()
        }
        name => format!("cannot read {name}"),
    };
    Ok(Box::new(File::open(path).with_context(cannot_read)?))
}

/// `bytes` as UTF-8: a byte-order mark is dropped, and UTF-16 is converted. Not for bodies.
pub fn as_text<R: Read>(bytes: R) -> impl Read + use<R> {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// Reads a whole file of at most `most_bytes`, as it is.
pub fn read_bytes(path: &Path, most_bytes: usize) -> Result<Vec<u8>> {
    read_limited(open(path)?, path, most_bytes)
}

/// Reads a whole text file of at most `most_bytes`.
pub fn read_text(path: &Path, most_bytes: usize) -> Result<String> {
    let bytes = read_limited(as_text(open(path)?), path, most_bytes)?;
    String::from_utf8(bytes)
        .map_err(|error| error.utf8_error())
        .with_context(|| format!("{} is not text", path.display()))
}

fn read_limited(reader: impl Read, path: &Path, most_bytes: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader
        .take(most_bytes as u64 + 1)
        .read_to_end(&mut bytes)
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        bytes.len() <= most_bytes,
        "{} is over the limit of {most_bytes} bytes",
        path.display()
    );
    Ok(bytes)
}

/// Reads a private key in any of its forms.
pub fn read_key(path: &Path) -> Result<SigningKey> {
    Zeroizing::new(read_text(path, KEY_BYTES)?).parse().with_context(|| path.display().to_string())
}

/// Creates a file that only its owner can read. It never replaces one.
pub fn create_private(path: &Path, contents: &[u8]) -> Result<()> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match options.write(true).create_new(true).open(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            bail!("{} exists, and is never overwritten", path.display())
        }
        file => file.and_then(|mut file| file.write_all(contents).and_then(|()| file.sync_all())),
    }
    .with_context(|| format!("cannot write {}", path.display()))
}

/// Writes a file so that a crash or a failure of `write` leaves the old one whole. A new file is
/// private to its owner. A device or a pipe, such as `/dev/stdout`, is written in place.
pub fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let write_to = |file: &File| {
        let mut buffered = io::BufWriter::with_capacity(64 << 10, file);
        write(&mut buffered)?;
        anyhow::Ok(buffered.flush()?)
    };
    let outcome = || match fs::metadata(path) {
        Ok(existing) if !existing.is_file() => write_to(&File::options().write(true).open(path)?),
        existing => {
            // Through a link, it is the file behind it that is replaced.
            let target =
                if existing.is_ok() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
            let fresh = tempfile::NamedTempFile::new_in(target.parent().unwrap_or(&target))?;
            if let Ok(existing) = existing {
                fresh.as_file().set_permissions(existing.permissions())?;
            }
            write_to(fresh.as_file())?;
            fresh.as_file().sync_all()?;
            fresh.persist(&target)?;
            Ok(())
        }
    };
    outcome().with_context(|| format!("cannot write {}", path.display()))
}
