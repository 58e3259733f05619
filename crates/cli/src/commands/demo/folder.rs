//! The folder in which the demo leaves its evidence.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use crate::files;

pub const PURCHASE: &str = "purchase.json";
pub const CHANGED_ANSWER: &str = "changed-answer.json";
pub const OTHER_RECEIPT: &str = "other-receipt.json";
pub const BUYER: &str = "buyer.jsonl";
pub const SELLER: &str = "seller.jsonl";
pub const SELLER_SHORT: &str = "seller-short.jsonl";
pub const CHAIN: &str = "chain.json";

/// Shows that files of the names above are an earlier demo's, and may be replaced.
const MARKER: &str = ".receipt-demo";

#[derive(Debug)]
pub struct Folder(PathBuf);

impl Folder {
    pub fn claim(path: PathBuf) -> Result<Self> {
        // Printed commands must not take a file for a flag.
        let is_flag = path.to_string_lossy().starts_with('-');
        let this = Self(if is_flag { PathBuf::from(".").join(path) } else { path });
        let ours = [PURCHASE, CHANGED_ANSWER, OTHER_RECEIPT, BUYER, SELLER, SELLER_SHORT, CHAIN];
        let taken =
            ours.into_iter().map(|name| this.path(name)).find(|it| it.symlink_metadata().is_ok());
        if let Some(taken) = taken.filter(|_| !this.path(MARKER).exists()) {
            bail!(
                "{} is not from a demo, so it is left alone; give another --out",
                taken.display()
            );
        }
        fs::create_dir_all(&this.0).with_context(|| format!("cannot make {}", this.0.display()))?;
        this.write(MARKER, ["`receipt demo` replaces its files in this folder."])?;
        Ok(this)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn write(&self, name: &str, lines: impl IntoIterator<Item: AsRef<str>>) -> Result<()> {
        files::replace(&self.path(name), |file| {
            Ok(lines
                .into_iter()
                .try_for_each(|line| writeln!(file, "{}", line.as_ref().trim_end()))?)
        })
    }
}
