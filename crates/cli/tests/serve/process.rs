//! A server process, and the configs that tests start from.

use std::io::{BufRead, BufReader};
use std::net::{SocketAddr, TcpListener};
use std::process::{Child, Command};
use std::sync::mpsc;
use std::thread;

use x402_receipt::{Algorithm, SigningKey, testing};

use crate::common::Home;
use crate::wire::{Line, Message, PATIENCE};

pub const ORIGIN: &str = "https://api.example.com";

pub fn seller_key() -> SigningKey {
    testing::key(Algorithm::Eip712, "seller")
}

/// A folder with a key and a `receipt.toml` that ends in `more`, from its line 5 on.
pub fn home(upstream: &str, more: &str) -> Home {
    let home = Home::new();
    home.write("seller.key", seller_key().to_file_text().as_bytes());
    let start =
        format!("listen = \"127.0.0.1:0\"\npublic_url = \"{ORIGIN}\"\nupstream = \"{upstream}\"");
    home.write("receipt.toml", format!("{start}\nkey = \"seller.key\"\n{more}"));
    home
}

pub fn edit_config(home: &Home, from: &str, to: &str) {
    let config = home.read("receipt.toml");
    assert!(config.contains(from), "{from} is not in {config}");
    home.write("receipt.toml", config.replace(from, to));
}

/// A command line as a user would paste it.
pub fn shell(home: &Home, line: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &format!("exec {line}")]).current_dir(home.path(""));
    command.env_clear().env("HOME", home.path(""));
    command
}

/// A loopback address on which nothing listens yet.
pub fn free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}

/// A process that has said `listening on`. It is killed when this is dropped.
pub struct Process {
    child: Child,
    lines: mpsc::Receiver<String>,
    pub log: String,
    pub address: SocketAddr,
}

impl Process {
    pub fn serve(home: &Home) -> Self {
        Self::start(home.command(["serve"]))
    }

    pub fn start(mut command: Command) -> Self {
        let (output, input) = std::io::pipe().unwrap();
        let child = command.stdout(input.try_clone().unwrap()).stderr(input).spawn().unwrap();
        drop(command);
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            BufReader::new(output).lines().try_for_each(|it| sender.send(it.unwrap()))
        });
        let mut this = Self { child, lines, log: String::new(), address: ([0; 4], 0).into() };
        this.address = this.address_after("listening on ");
        this
    }

    /// Waits for `text` in the output, and returns the rest of its line.
    pub fn wait_for(&mut self, text: &str) -> String {
        loop {
            if let Some((_, rest)) = self.log.split_once(text) {
                return rest.lines().next().unwrap().to_owned();
            }
            let line = self.lines.recv_timeout(PATIENCE);
            self.log += &(line.unwrap_or_else(|_| panic!("no {text:?} in:\n{}", self.log)) + "\n");
        }
    }

    pub fn address_after(&mut self, text: &str) -> SocketAddr {
        self.wait_for(text).split('"').next().unwrap().parse().unwrap()
    }

    pub fn connect(&self) -> Line {
        Line::to(self.address)
    }

    pub fn get(&self, target: &str, headers: &str) -> Message {
        self.connect().ask(&format!("GET {target}"), headers).message()
    }

    pub fn admin(&mut self, path: &str) -> Message {
        Line::to(self.address_after("admin at ")).ask(&format!("GET {path}"), "").message()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }

    pub fn terminate(&self) {
        let kill = Command::new("sh").args(["-c", &format!("kill {}", self.id())]).status();
        assert!(kill.unwrap().success());
    }

    /// Waits for the end of the output, and returns the exit code.
    pub fn exit_code(&mut self) -> Option<i32> {
        loop {
            match self.lines.recv_timeout(PATIENCE) {
                Ok(line) => self.log += &(line + "\n"),
                Err(mpsc::RecvTimeoutError::Disconnected) => {
                    return self.child.wait().unwrap().code();
                }
                Err(mpsc::RecvTimeoutError::Timeout) => panic!("still running:\n{}", self.log),
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
