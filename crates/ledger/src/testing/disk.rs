//! A file system that can be filled.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

/// A tmpfs of 48 MiB in a temporary folder. Mounting it needs root, on Linux.
#[derive(Debug)]
pub struct SmallDisk(TempDir);

impl SmallDisk {
    /// Mounts one.
    pub fn mount() -> Self {
        let folder = tempfile::tempdir().expect("there is a temporary folder");
        super::run(
            Command::new("mount")
                .args(["-t", "tmpfs", "-o", "size=48m", "tmpfs"])
                .arg(folder.path()),
        );
        Self(folder)
    }

    /// Where it is mounted.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Takes all of its free space.
    pub fn fill(&self) {
        let mut filler = File::create(self.path().join("filler")).expect("the disk is writable");
        let stop = io::copy(&mut io::repeat(0), &mut filler).expect_err("the disk has an end");
        assert_eq!(stop.kind(), ErrorKind::StorageFull);
    }

    /// Gives that space back.
    pub fn free(&self) {
        fs::remove_file(self.path().join("filler")).expect("the disk was filled");
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(self.path()).status();
    }
}
