//! A PostgreSQL server of a test's own.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use tempfile::TempDir;

use super::{SmallDisk, run};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;

/// A server on a free port of the loopback address, which is stopped and deleted when this is
/// dropped. Its programs come from Debian's folder for them, or else from `PATH`.
#[derive(Debug)]
pub struct PostgresServer {
    folder: TempDir,
    port: u16,
    user: Option<u32>,
    databases: AtomicU32,
}

impl PostgresServer {
    /// The password in its URLs.
    pub const PASSWORD: &str = "correct-horse";

    /// Makes and starts one.
    pub fn start() -> Self {
        let folder = tempfile::tempdir().expect("there is a temporary folder");
        let is_root = folder.path().metadata().is_ok_and(|folder| folder.uid() == 0);
        let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|it| it.local_addr());
        let port = free.expect("there is a free port").port();
        let this = Self { folder, port, user: is_root.then_some(NOBODY), databases: 0.into() };
        this.give(this.folder());
        fs::write(this.folder().join("password"), Self::PASSWORD).expect("the folder is writable");
        run(this.program("initdb").args(
            "-D data -U seller --pwfile=password --auth-host=scram-sha-256 --auth-local=trust -E UTF8 --no-locale --no-sync"
                .split(' '),
        ));
        this.resume();
        this
    }

    /// Its port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The folder that holds its `data`.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The URL of a new, empty database.
    pub fn database(&self) -> String {
        self.database_with("")
    }

    /// The same, with these options of `CREATE DATABASE`.
    pub fn database_with(&self, options: &str) -> String {
        let name = format!("ledger{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.sql("postgres", &format!("CREATE DATABASE {name} {options}"));
        format!("postgres://seller:{}@127.0.0.1:{}/{name}", Self::PASSWORD, self.port)
    }

    /// The same, with its tables on `disk`.
    pub fn database_on(&self, disk: &SmallDisk) -> String {
        self.give(disk.path());
        self.sql(
            "postgres",
            &format!("CREATE TABLESPACE small LOCATION '{}'", disk.path().display()),
        );
        self.database_with("TABLESPACE small")
    }

    /// Runs SQL in a database, given by name or URL, and returns the rows as lines.
    pub fn sql(&self, database: &str, sql: &str) -> String {
        let (port, name) = (self.port.to_string(), database.rsplit('/').next().unwrap_or(database));
        run(self
            .program("psql")
            .env("PGOPTIONS", "-c search_path=x402_receipt")
            .args(["-XqAt", "-U", "seller", "-p", &port, "-d", name, "-c", sql, "-h"])
            .arg(self.folder()))
    }

    /// Stops it as a power cut would, with no checkpoint and no goodbye.
    pub fn crash(&self) {
        run(&mut self.stop());
    }

    /// Starts it again, and waits until it takes connections.
    pub fn resume(&self) {
        let options = format!("-h 127.0.0.1 -p {} -k {}", self.port, self.folder().display());
        run(self
            .program("pg_ctl")
            .args(["-D", "data", "-l", "log", "-w", "-o", &options, "start"]));
    }

    /// A command that runs as the server's user, in its [folder](Self::folder).
    pub fn program(&self, name: &str) -> Command {
        let debian = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let found =
            debian.map(|version| version.path().join("bin").join(name)).filter(|it| it.exists());
        let mut command = Command::new(found.max().unwrap_or_else(|| PathBuf::from(name)));
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command.current_dir(self.folder());
        command
    }

    fn stop(&self) -> Command {
        let mut command = self.program("pg_ctl");
        command.args(["-D", "data", "-m", "immediate", "-w", "stop"]);
        command
    }

    fn give(&self, folder: &Path) {
        chown(folder, self.user, self.user).expect("the folder is ours");
    }
}

impl Drop for PostgresServer {
    fn drop(&mut self) {
        let _ = self.stop().output();
    }
}
