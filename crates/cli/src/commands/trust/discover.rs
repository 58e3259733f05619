//! Asking an origin for its keys: its DID document, and its host's DNS record.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use x402_receipt::{
    DidDocument, KeyId, KeySource, Origin, PublishedKey, Reading, TrustFile, TrustedOrigin,
};
use x402_receipt_net::{describe, read_body};

use super::dns::{self, DnsFlags};
use super::store;
use crate::flags::trust::TrustFileFlag;

/// How long a purchase waits for a source. Without its keys it is only unproven for now.
const UNASKED_PATIENCE: Duration = Duration::from_secs(4);

/// The keys that one source published.
pub struct Published {
    /// Where, for people.
    pub place: String,
    pub reading: Reading,
    pub keys: Vec<PublishedKey>,
    /// Why the answer may not be the origin's own. A person must then confirm it.
    pub doubt: Option<&'static str>,
}

/// What each source gave. One that fails does not spoil the other.
#[derive(Default)]
pub struct Discovery {
    pub found: Vec<Published>,
    pub failures: Vec<anyhow::Error>,
}

impl Discovery {
    /// The error of a discovery that gave no key.
    pub fn into_error(self, origin: &Origin) -> anyhow::Error {
        let causes: String = self.failures.iter().map(|cause| format!("\n{cause:#}")).collect();
        anyhow!("found no key of {origin}{causes}")
    }
}

/// Reads `only` one source, or both at once, and waits at most `patience` for them.
pub async fn discover(
    origin: &Origin,
    only: Option<KeySource>,
    flags: &DnsFlags,
    patience: Duration,
) -> Result<Discovery> {
    ensure!(
        origin.is_https() || origin.is_loopback(),
        "keys are never read over plain HTTP, where anyone on the way could change them; name {}, \
         whose keys count for http:// receipts too",
        origin.to_https()
    );
    let has_record = origin.ip().is_none() && !origin.is_loopback();
    ensure!(
        has_record || only != Some(KeySource::Dns),
        "{} is an address or this machine, so it has no DNS record",
        origin.host()
    );
    let wanted = |source| only.is_none_or(|only| only == source);
    let (document, record) = tokio::join!(
        async {
            if wanted(KeySource::DidDocument) {
                Some(document(origin, patience).await)
            } else {
                None
            }
        },
        async {
            if wanted(KeySource::Dns) && has_record {
                Some(dns::record(origin, flags, patience).await)
            } else {
                None
            }
        },
    );
    let mut discovery = Discovery::default();
    for outcome in [document, record].into_iter().flatten() {
        match outcome {
            Ok(published) => discovery.found.push(published),
            Err(cause) => discovery.failures.push(cause),
        }
    }
    Ok(discovery)
}

async fn document(origin: &Origin, patience: Duration) -> Result<Published> {
    let place = origin.join(DidDocument::PATH).to_string();
    let read = async {
        let bytes = download(origin, &place, patience).await?;
        let keys = DidDocument::read(origin, &bytes)?.into_keys();
        ensure!(!keys.is_empty(), "it has no Ed25519, P-256 or secp256k1 key for signing");
        anyhow::Ok((String::from_utf8_lossy(&bytes).into_owned(), keys))
    };
    let (text, keys) = read.await.with_context(|| place.clone())?;
    let reading = Reading { source: KeySource::DidDocument, at: crate::now(), text };
    Ok(Published { place, reading, keys, doubt: None })
}

async fn download(origin: &Origin, url: &str, patience: Duration) -> Result<Vec<u8>> {
    let client = x402_receipt_net::client().timeout(patience);
    // Through a proxy, plain HTTP would leave this machine.
    let client = if origin.is_loopback() { client.no_proxy() } else { client };
    let request =
        client.build()?.get(url).header("accept", "application/did+json, application/json");
    let mut response =
        request.send().await.map_err(|error| anyhow!(describe(&error.without_url())))?;
    match response.status() {
        status if status == 200 => {
            Ok(read_body(&mut response, DidDocument::MOST_BYTES).await?.into())
        }
        status if status.is_redirection() => {
            bail!("it is a redirect ({status}), and only the origin's own answer counts")
        }
        status => bail!("the answer is {status}"),
    }
}

/// Trusts what `origin` publishes, with nobody there to ask, and returns the keys that are new.
///
/// It leaves alone an origin that a person has pinned, brings back no retired or revoked key,
/// and takes nothing from DNS that DNSSEC does not validate.
pub(crate) async fn learn_keys(flag: &TrustFileFlag, origin: &Origin) -> Result<Vec<KeyId>> {
    if is_pinned(origin, &flag.read_or_start()?) {
        return Ok(Vec::new());
    }
    let discovery =
        discover(origin, None, &DnsFlags::from_environment()?, UNASKED_PATIENCE).await?;
    record_unasked(flag, origin, discovery)
}

fn is_pinned(origin: &Origin, file: &TrustFile) -> bool {
    file.speaking_for(origin).any(TrustedOrigin::is_pinned)
}

fn record_unasked(
    flag: &TrustFileFlag,
    origin: &Origin,
    mut discovery: Discovery,
) -> Result<Vec<KeyId>> {
    for Published { place, doubt, .. } in
        discovery.found.extract_if(.., |published| published.doubt.is_some())
    {
        let doubt = doubt.unwrap_or_default();
        discovery
            .failures
            .push(anyhow!("{place}: {doubt}; run `receipt trust add {origin}` to confirm it"));
    }
    if discovery.found.is_empty() {
        return Err(discovery.into_error(origin));
    }
    store::edit(flag, |file| {
        // Somebody may have pinned it while we were asking.
        let found = if is_pinned(origin, file) { Vec::new() } else { discovery.found };
        let added = found
            .into_iter()
            .flat_map(|found| file.add_discovered(origin, found.reading, found.keys));
        Ok(added.collect())
    })
}

#[cfg(test)]
mod tests {
    use clap::{Args as _, FromArgMatches as _};
    use x402_receipt::testing::{THEN, address};

    use super::*;

    fn key(label: &str) -> KeyId {
        address(label).into()
    }

    fn publishing(labels: &[&str], doubt: Option<&'static str>) -> Discovery {
        let reading = Reading { source: KeySource::Dns, at: THEN, text: labels.concat() };
        let keys = labels.iter().map(|label| PublishedKey { key: key(label), kid: None }).collect();
        Discovery {
            found: vec![Published { place: "DNS".into(), reading, keys, doubt }],
            failures: Vec::new(),
        }
    }

    #[test]
    fn nothing_doubtful_ended_or_pinned_is_learned_unasked() {
        let folder = tempfile::tempdir().unwrap();
        let command = TrustFileFlag::augment_args(clap::Command::new("receipt"));
        let matches = command.get_matches_from([
            "receipt".into(),
            "--trust".into(),
            folder.path().join("trust"),
        ]);
        let flag = TrustFileFlag::from_arg_matches(&matches).unwrap();
        let origin = "https://api.example.com".parse().unwrap();
        let learn = |labels, doubt| record_unasked(&flag, &origin, publishing(labels, doubt));

        assert!(
            learn(&["forged"], Some("unsigned")).unwrap_err().to_string().contains("trust add")
        );
        assert_eq!(learn(&["old", "stolen"], None).unwrap(), [key("old"), key("stolen")]);
        store::edit(&flag, |file| {
            file.revoke(&origin, key("stolen"), THEN);
            Ok(file.retire(&origin, &key("old"), THEN)?)
        })
        .unwrap();
        assert_eq!(learn(&["old", "stolen", "new"], None).unwrap(), [key("new")]);

        store::edit(&flag, |file| Ok(file.add(&origin, key("new"), THEN)?)).unwrap();
        let pinned = flag.read().unwrap();
        assert_eq!(learn(&["newer"], None).unwrap(), []);
        assert_eq!(flag.read().unwrap(), pinned);
        assert_eq!(pinned.origins()[0].keys.len(), 3);
    }
}
