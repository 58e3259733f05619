//! Reading a `postgres://` URL. No error repeats a part of it: a stray `@` or `&` in a password
//! would put the rest of the password in any other part.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use rustls::client::WebPkiServerVerifier;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::backend::IfMissing;
use crate::{LedgerError, location};

pub(super) struct Settings {
    pub config: Config,
    pub tls: MakeRustlsConnect,
}

impl Settings {
    /// `environment` gives libpq's variables, which count where the URL is silent.
    pub fn read(
        url: &str,
        if_missing: IfMissing,
        environment: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, LedgerError> {
        let (Some(_), Some((_, rest))) = (location::after_credentials(url), url.split_once("://"))
        else {
            return Err(bad(
                "write `@`, `/` and `?` in a user name or password as %40, %2F and %3F",
            ));
        };
        // The driver knows only three modes and no root file.
        let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (mut mode, mut roots) = (environment("PGSSLMODE"), environment("PGSSLROOTCERT"));
        let mut others = Vec::new();
        for option in query.split('&').filter(|option| !option.is_empty()) {
            let decoded = percent_decode_str(option).decode_utf8_lossy();
            match decoded.split_once('=') {
                Some(("sslmode", value)) => mode = Some(value.to_owned()),
                Some(("sslrootcert", value)) => roots = Some(value.to_owned()),
                _ => others.push(option),
            }
        }
        let mut config: Config =
            format!("postgres://{address}?{}", others.join("&")).parse().map_err(|_| {
                bad("expected postgres://USER:PASSWORD@HOST:PORT/DATABASE, with only the options that the manual lists")
            })?;
        if config.get_hosts().is_empty() {
            return Err(bad("it names no host; for a socket, add ?host=/var/run/postgresql"));
        }
        config.ssl_mode(ssl_mode(mode.as_deref(), roots.is_some(), &config)?);
        if let (None, Some(password)) = (config.get_password(), environment("PGPASSWORD")) {
            config.password(password);
        }
        if config.get_application_name().is_none() {
            config.application_name("x402-receipt");
        }
        // Short enough to leave time for the next host.
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(Duration::from_secs(2));
        }
        // A writer that is given several hosts has to find the primary.
        if if_missing == IfMissing::Create
            && config.get_target_session_attrs() == TargetSessionAttrs::Any
        {
            config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        Ok(Self { config, tls: MakeRustlsConnect::new(tls(roots.as_deref())?) })
    }
}

/// Whenever there is TLS, the certificate and its name are checked, so no mode is weaker than libpq's.
fn ssl_mode(asked: Option<&str>, has_roots: bool, config: &Config) -> Result<SslMode, LedgerError> {
    match asked {
        Some("disable") => Ok(SslMode::Disable),
        Some("allow" | "prefer") => Ok(SslMode::Prefer),
        Some("require" | "verify-ca" | "verify-full") => Ok(SslMode::Require),
        Some(_) => {
            Err(bad("sslmode must be disable, allow, prefer, require, verify-ca or verify-full"))
        }
        None if !has_roots && is_local(config) => Ok(SslMode::Disable),
        None => Ok(SslMode::Require),
    }
}

fn is_local(config: &Config) -> bool {
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        }
        #[cfg(unix)]
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_local)
        && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

/// The authorities in the file `roots` take the place of the system's.
fn tls(roots: Option<&str>) -> Result<ClientConfig, LedgerError> {
    let mut tls = x402_receipt_net::tls_config();
    tls.alpn_protocols = vec![b"postgresql".into()];
    let Some(path) = roots.filter(|path| *path != "system") else { return Ok(tls) };
    let verifier = || -> Result<_, Box<dyn std::error::Error>> {
        let mut store = RootCertStore::empty();
        for certificate in CertificateDer::pem_file_iter(path)? {
            store.add(certificate?)?;
        }
        let provider = Arc::clone(tls.crypto_provider());
        Ok(WebPkiServerVerifier::builder_with_provider(store.into(), provider).build()?)
    };
    let verifier = verifier().map_err(|cause| bad(&format!("cannot use sslrootcert: {cause}")))?;
    tls.dangerous().set_certificate_verifier(verifier);
    Ok(tls)
}

fn bad(cause: &str) -> LedgerError {
    LedgerError::BadLocation(cause.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(url: &str, variables: &[(&str, &str)]) -> Result<Config, LedgerError> {
        let environment =
            |name: &str| Some(variables.iter().find(|(known, _)| *known == name)?.1.to_owned());
        Settings::read(url, IfMissing::Create, environment).map(|settings| settings.config)
    }

    #[test]
    fn only_this_machine_is_reached_without_tls_unless_that_is_asked_for() {
        for (url, mode) in [
            ("postgres://localhost/d", SslMode::Disable),
            ("postgres://127.0.0.1:5,[::1]/d", SslMode::Disable),
            ("postgres:///d?host=/run/postgresql", SslMode::Disable),
            ("postgres://db.example/d", SslMode::Require),
            ("postgres://localhost,db.example/d", SslMode::Require),
            ("postgres://localhost/d?hostaddr=192.0.2.1", SslMode::Require),
            ("postgres://localhost/d?sslrootcert=system", SslMode::Require),
            ("postgres://localhost/d?sslmode=verify-ca", SslMode::Require),
            ("postgres://localhost/d?ssl%6dode=require", SslMode::Require),
            ("postgres://db.example/d?sslmode=prefer", SslMode::Prefer),
            ("POSTGRESQL://db.example/d?sslmode=disable", SslMode::Disable),
        ] {
            assert_eq!(read(url, &[]).unwrap().get_ssl_mode(), mode, "{url}");
        }
    }

    #[test]
    fn the_environment_counts_where_the_url_is_silent() {
        let variables = [("PGSSLMODE", "require"), ("PGPASSWORD", "outer")];
        let parts = |url| {
            let config = read(url, &variables).unwrap();
            (config.get_ssl_mode(), config.get_password().unwrap().to_vec())
        };
        assert_eq!(parts("postgres://me@localhost/d"), (SslMode::Require, b"outer".into()));
        assert_eq!(
            parts("postgres://me:a%40b@h/d?sslmode=disable"),
            (SslMode::Disable, b"a@b".into())
        );
    }

    #[test]
    fn no_refusal_repeats_a_part_of_the_password() {
        for url in [
            "postgres://me:x@hunter2@db/d",
            "postgres://me:x/hunter2@db/d",
            "postgres://me:hunter2/d",
            "postgres://db/d?password=x&hunter2=y",
            "postgres://db/d?password=x&sslmode=hunter2",
            "postgres://db/d?password=x&sslrootcert=hunter2",
            "postgres://me:hunter2@/d",
        ] {
            let error = read(url, &[]).unwrap_err();
            assert!(
                matches!(&error, LedgerError::BadLocation(it) if !it.contains("hunter2")),
                "{error}"
            );
        }
    }
}
