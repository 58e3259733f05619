//! Makes the files of `spec/vectors`, and runs them.
//!
//! Each expected outcome is written out here, never taken from the verifier. After changing a
//! scenario, run these tests with `UPDATE_VECTORS=1`.

mod binding;
mod format;
mod signer;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use x402_receipt::*;

use crate::support::*;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Vector {
    description: String,
    expect: Expectation,
    at: Timestamp,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    signers: Vec<KeyId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    payers: Vec<Account>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    require: Vec<CheckName>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    trust: Option<Value>,
    input: Value,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Expectation {
    verdict: Verdict,
    checks: BTreeMap<CheckName, Outcome>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Outcome {
    status: Status,
    code: Code,
}

/// The scenarios, by file name.
#[derive(Default)]
struct Vectors(BTreeMap<String, Vector>);

impl Vectors {
    /// Adds a scenario in which [`seller`] is pinned. `expected` is as for [`assert_report`].
    fn add(
        &mut self,
        name: &str,
        description: &str,
        input: impl Serialize,
        expected: &str,
    ) -> &mut Vector {
        let checks = expected_checks(expected).map(|[name, status, code]| {
            let (status, code) = (status.parse().unwrap(), code.parse().unwrap());
            (name.parse().unwrap(), Outcome { status, code })
        });
        let verdict = expected.split(':').next().unwrap().parse().unwrap();
        let vector = Vector {
            description: description.into(),
            expect: Expectation { verdict, checks: checks.collect() },
            at: NOW,
            signers: vec![seller().id().clone()],
            payers: Vec::new(),
            require: Vec::new(),
            trust: None,
            input: to_json(&input),
        };
        let file = format!("{name}.json");
        assert!(!self.0.contains_key(&file), "{name} is used twice");
        self.0.entry(file).or_insert(vector)
    }

    fn generated() -> Self {
        let mut vectors = Self::default();
        for add in [format::add, signer::add, binding::add] {
            add(&mut vectors);
        }
        vectors
    }
}

impl Vector {
    fn pinning(&mut self, key: &SigningKey) -> &mut Self {
        self.signers = vec![key.id().clone()];
        self
    }

    fn unpinned(&mut self) -> &mut Self {
        self.signers.clear();
        self
    }

    fn trusting(&mut self, file: &TrustFile) -> &mut Self {
        self.trust = Some(file.to_json().parse().unwrap());
        self.unpinned()
    }

    fn requiring(&mut self, check: CheckName) -> &mut Self {
        self.require.push(check);
        self
    }

    fn run(&self) -> Report {
        let file = self.trust.as_ref().map(|file| TrustFile::from_json(&file.to_string()).unwrap());
        let trust = Trust {
            pinned: self.signers.clone(),
            file: file.unwrap_or_default(),
            payers: self.payers.iter().map(|payer| payer.evm().unwrap()).collect(),
        };
        let required = match self.require.as_slice() {
            [] => Required::default(),
            checks => Required::these(checks.iter().copied()),
        };
        let text = self.input.as_str().map_or_else(|| self.input.to_string(), str::to_owned);
        Verifier::new(trust).requiring(required).verify(&read(&text).unwrap().unwrap(), self.at)
    }
}

fn spec() -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../../spec"].iter().collect()
}

#[test]
fn each_vector_gives_its_expected_outcome() {
    for (name, vector) in Vectors::generated().0 {
        let report = vector.run();
        let checks = vector.expect.checks.keys().map(|&name| {
            let &Check { status, code, .. } = report.check(name);
            (name, Outcome { status, code })
        });
        let found = Expectation { verdict: report.verdict(), checks: checks.collect() };
        assert_eq!(found, vector.expect, "{name}: {report:#?}");
        assert_eq!(report.verified().is_some(), found.verdict == Verdict::Verified, "{name}");
    }
}

#[test]
fn the_published_vectors_are_the_generated_ones() {
    let (folder, Vectors(generated)) = (spec().join("vectors"), Vectors::generated());
    if std::env::var_os("UPDATE_VECTORS").is_some() {
        for (name, vector) in &generated {
            let text = serde_json::to_string_pretty(vector).unwrap();
            fs::write(folder.join(name), text + "\n").unwrap();
        }
    }
    let mut names: Vec<_> =
        fs::read_dir(&folder).unwrap().map(|file| file.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, generated.keys().map(String::as_str).collect::<Vec<_>>());
    for (name, vector) in generated {
        let published = serde_json::from_slice(&fs::read(folder.join(&name)).unwrap()).unwrap();
        assert_eq!(vector, published, "{name} is stale: run the tests with UPDATE_VECTORS=1");
    }
}

#[test]
fn every_code_that_needs_no_chain_has_a_vector() {
    let Vectors(vectors) = Vectors::generated();
    let outcomes = || vectors.values().flat_map(|vector| vector.expect.checks.values());
    let unused = Code::ALL.iter().filter(|code| outcomes().all(|outcome| outcome.code != **code));
    assert_eq!(
        unused.collect::<Vec<_>>(),
        [&Code::NotSettled, &Code::TransferOnly, &Code::Unconfirmed]
    );
}

#[test]
fn the_report_page_lists_every_code() {
    let page = fs::read_to_string(spec().join("report.md")).unwrap();
    for code in Code::ALL {
        assert!(page.contains(&format!("`{code}`")), "{code}");
    }
}
