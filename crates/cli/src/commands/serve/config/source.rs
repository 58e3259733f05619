//! The text of a config file, and errors that point into it.
//!
//! No error quotes a line, since it may hold a password or an API key.

use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result, anyhow};
use serde::de::DeserializeOwned;
use toml::Spanned;
use zeroize::Zeroizing;

use crate::files;

const MOST_BYTES: usize = 4 << 20;
pub const BACKSLASHES: &str =
    "a text with backslashes, such as a Windows path, needs single quotes";

#[derive(Debug)]
pub struct Source {
    path: PathBuf,
    text: String,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self { path: path.to_owned(), text: files::read_text(path, MOST_BYTES)? })
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|error| {
            // In the words of the file, not of Rust.
            let message = (error.message().replace(" field `", " key `"))
                .replace("a nonzero u32", "a whole number above zero")
                .replace("a nonzero usize", "a whole number above zero")
                .replace("expected u32", "expected a whole number")
                .replace("expected i64", "expected a whole number");
            let is_escape = ["unicode value", "escape"].iter().any(|it| message.contains(it));
            self.error_in(
                error.span().unwrap_or_default(),
                if is_escape { BACKSLASHES } else { &message },
            )
        })
    }

    /// An error at the line of `value`.
    pub fn error<T>(&self, value: &Spanned<T>, message: impl Display) -> Error {
        self.error_in(value.span(), message)
    }

    /// An error in the file as a whole.
    pub fn file_error(&self, message: impl Display) -> Error {
        anyhow!("{}: {message:#}", self.path.display())
    }

    /// Converts `value`, and blames its line if that fails.
    pub fn convert<T, E: Display>(
        &self,
        value: &Spanned<String>,
        convert: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<T> {
        convert(value.get_ref()).map_err(|error| self.error(value, error))
    }

    /// Converts the environment variable that `name` names.
    pub fn variable<T, E: Display>(
        &self,
        name: &Spanned<String>,
        convert: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<T> {
        // The name is not repeated either: it may be the secret itself, pasted by mistake.
        let value = std::env::var(name.get_ref()).ok().filter(|value| !value.trim().is_empty());
        let value = value.map(Zeroizing::new).ok_or_else(|| {
            self.error(name, "the environment variable that it names is not set, or is empty")
        })?;
        convert(value.trim())
            .map_err(|error| self.error(name, format!("in the environment variable: {error:#}")))
    }

    /// A path as the config means it: from its own folder, wherever the command is run.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(path)
    }

    pub fn error_in(&self, span: Range<usize>, message: impl Display) -> Error {
        // The parser blames the start of the file for a key that is missing from it.
        let Some(before) = self.text.get(..span.start).filter(|_| span.end > 0) else {
            return self.file_error(message);
        };
        let key = before.rsplit('\n').next().and_then(|line| line.split_once('='));
        let key = key.map(|(key, _)| key.trim()).filter(|key| is_plain_key(key));
        let key = key.map(|key| format!(" `{key}`:")).unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        anyhow!("{}, line {line}:{key} {message:#}", self.path.display())
    }
}

fn is_plain_key(key: &str) -> bool {
    !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
}
