//! Where a ledger is.

use std::fmt;
use std::path::{Path, PathBuf};

/// Where a ledger is. It never displays a password.
#[derive(Clone, PartialEq, Eq)]
pub enum Location {
    /// An SQLite file.
    File(PathBuf),
    /// A `postgres://` or `postgresql://` URL.
    Postgres(String),
}

impl Location {
    /// Whether it is given as a file, but looks like a connection string of some other kind.
    pub(crate) fn is_mistyped_url(&self) -> bool {
        let Self::File(path) = self else { return false };
        let text = path.to_string_lossy().to_ascii_lowercase();
        ["://", "postgres:/", "postgresql:/", "password="].iter().any(|mark| text.contains(mark))
    }
}

/// What follows the scheme and the credentials of a URL, unless there is doubt about where the
/// password ends.
pub(crate) fn after_credentials(url: &str) -> Option<&str> {
    let (_, rest) = url.split_once("://")?;
    let (credentials, rest) = rest.split_once('@').unwrap_or(("", rest));
    (!credentials.contains(['/', '?']) && !rest.contains('@')).then_some(rest)
}

/// The hosts and the database of a URL, if nothing else could be mistaken for them.
fn public_part(url: &str) -> Option<&str> {
    let public = after_credentials(url)?.split('?').next()?;
    let is_host = |host: &str| {
        let port = host.rsplit(']').next().and_then(|rest| rest.split_once(':'));
        port.is_none_or(|(_, port)| port.parse::<u16>().is_ok())
    };
    let plain = public.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'=');
    (plain && public.split('/').next()?.split(',').all(is_host)).then_some(public)
}

impl From<&str> for Location {
    fn from(text: &str) -> Self {
        let scheme = text.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
        match scheme.as_deref() {
            Some("postgres" | "postgresql") => Self::Postgres(text.to_owned()),
            _ => Self::File(text.into()),
        }
    }
}

impl From<PathBuf> for Location {
    fn from(path: PathBuf) -> Self {
        Self::File(path)
    }
}

impl From<&Path> for Location {
    fn from(path: &Path) -> Self {
        Self::File(path.to_owned())
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(_) if self.is_mistyped_url() => f.write_str("the connection string given"),
            Self::File(path) => path.display().fmt(f),
            Self::Postgres(url) => write!(f, "postgres://{}", public_part(url).unwrap_or("…")),
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shows_the_host_and_the_database_and_never_a_password() {
        for (text, shown) in [
            ("postgres://me:hunter2@db:5433/sales?sslmode=require", "postgres://db:5433/sales"),
            ("PostgreSQL://[::1]:5,b/sales?password=hunter2", "postgres://[::1]:5,b/sales"),
            ("postgres://me:hun@ter2@db/sales", "postgres://…"),
            ("postgres://me:12/ter2@db/sales", "postgres://…"),
            ("postgres://db/sales?password=hun@ter2", "postgres://…"),
            ("postgres://db/sales&password=hunter2", "postgres://…"),
            ("postgres://me:hunter2/sales", "postgres://…"),
            ("postgress://me:hunter2@db/sales", "the connection string given"),
            ("postgres:/me:hunter2@db/sales", "the connection string given"),
            ("host=db password=hunter2", "the connection string given"),
            ("books/ledger.db", "books/ledger.db"),
        ] {
            let location = Location::from(text);
            assert_eq!([location.to_string(), format!("{location:?}")], [shown; 2]);
        }
    }
}
