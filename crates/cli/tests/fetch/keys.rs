//! Learning the seller's keys.

use x402_receipt::{DidDocument, KeyId};

use crate::*;

fn publish_new_key(scene: &Scene, label: &str) -> KeyId {
    let key = key(Algorithm::EdDsa, label);
    let (id, mut shop) = (key.id().clone(), scene.seller.shop());
    shop.did_document = Some(DidDocument::new(scene.seller.origin(), [id.clone()]).to_json());
    shop.key = key;
    id
}

#[test]
fn a_new_key_is_learnt_once_and_the_evidence_then_verifies_offline() {
    let scene = Scene::new();
    for label in ["first", "rotated"] {
        let said = format!("Now trusting {}", publish_new_key(&scene, label));
        scene.fetch(&["--evidence", "evidence.json", "--require", "offer,request"], 0, &said);
        expect(scene.home.run(["verify", "evidence.json"]), 0, "");
        assert!(!scene.fetch(&[], 0, "VERIFIED").stderr.contains("Now trusting"));
    }
}

#[test]
fn a_trust_file_that_is_named_is_started() {
    let scene = Scene::new();
    let key = publish_new_key(&scene, "first");
    let flags = ["--trust", "trust.json", "--require", "payment"];
    assert!(scene.fetch(&flags, 0, "Now trusting").stderr.contains("no trust file at trust.json"));
    assert!(!scene.fetch(&flags, 0, "VERIFIED").stderr.contains("no trust file"));
    assert!(scene.home.read("trust.json").contains(key.as_str()));
}

#[test]
fn a_key_that_cannot_be_learnt_is_no_failure() {
    let scene = Scene::new();
    scene.seller.shop().key = key(Algorithm::EdDsa, "unpublished");
    scene.fetch(&[], 0, "lacks proof of signer");
    scene.fetch(&["--require", "payment"], 3, "lacks proof of signer");
}

#[test]
fn a_pinned_origin_is_not_widened_and_a_revoked_key_not_brought_back() {
    for verb in [&["add", "--key"][..], &["revoke"]] {
        let scene = Scene::new();
        let (old, origin) = (publish_new_key(&scene, "old"), scene.seller.origin().as_str());
        let words = [&["trust", verb[0], origin], &verb[1..], &[old.as_str()]].concat();
        expect(scene.home.run(words), 0, "");
        if verb[0] == "add" {
            publish_new_key(&scene, "new");
        }
        scene.fetch(&[], 4, "the offer is signed by");
        // With no offer to give it away, the key shows only in the receipt.
        scene.seller.shop().version = x402_receipt::Version::V1;
        scene.fetch(&[], 1, "fails on signer");
    }
}
