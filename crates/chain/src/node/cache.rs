//! Finalized stretches of a scan, kept on disk so that an interrupted scan resumes.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use x402_receipt::Digest;

use crate::log::Log;

/// The file of one stretch. A cache only saves time, so its failures are never errors.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Entry(PathBuf);

impl Entry {
    /// `question` must hold everything that the logs depend on.
    pub fn new(folder: &Path, question: &str) -> Self {
        Self(folder.join(format!("{}.json", Digest::sha256(question))))
    }

    pub fn read(&self) -> Option<Vec<Log>> {
        serde_json::from_slice(&std::fs::read(&self.0).ok()?).ok()
    }

    pub fn remove(&self) -> io::Result<()> {
        std::fs::remove_file(&self.0)
    }

    /// A crash leaves the whole file or none.
    pub fn write(&self, logs: &[Log]) -> io::Result<()> {
        let folder = self.0.parent().unwrap_or(&self.0);
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&serde_json::to_vec(logs)?)?;
        file.persist(&self.0)?;
        Ok(())
    }
}
