//! Telling the files that an output must never replace, since one slip of an argument names them.

use std::fs::File;
use std::io::Read as _;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::files;

/// The start of a regular file, as text if it is that. Reading a pipe would take it from there.
pub fn start_of(path: &Path) -> Vec<u8> {
    let mut start = Vec::new();
    if path.is_file() {
        let _ = File::open(path)
            .and_then(|file| files::as_text(file).take(4096).read_to_end(&mut start));
    }
    start
}

pub fn is_sqlite(path: &Path) -> bool {
    start_of(path).starts_with(b"SQLite format 3\0")
}

/// Refuses a database or a private key. A bare hash reads as a key too, so the name also counts.
pub fn ensure_replaceable(path: &Path) -> Result<()> {
    let has_key_name = path
        .extension()
        .is_some_and(|it| ["key", "pem", "jwk"].map(Into::into).contains(&it.to_ascii_lowercase()));
    let is_log = ["-wal", "-shm"].iter().any(|end| path.to_string_lossy().ends_with(end));
    ensure!(
        !is_sqlite(path) && !is_log,
        "it is a database, or named as a part of one; choose another name"
    );
    ensure!(
        !(has_key_name && path.is_file() && files::read_key(path).is_ok()),
        "it is a private key; choose another name"
    );
    Ok(())
}
