//! Discovery by DNS, against a server on loopback that signs the zone `example.`.

use std::net::{SocketAddr, UdpSocket};
use std::time::{Duration, SystemTime};

use hickory_resolver::proto::dnssec::crypto::Ed25519SigningKey;
use hickory_resolver::proto::dnssec::rdata::{DNSKEY, DNSSECRData, NSEC, RRSIG};
use hickory_resolver::proto::dnssec::{DnssecSigner, SigningKey as _};
use hickory_resolver::proto::op::Message;
use hickory_resolver::proto::rr::rdata::{CNAME, NS, TXT};
use hickory_resolver::proto::rr::{DNSClass, Name, RData, Record, RecordSet, RecordType};

use super::*;

fn name(text: &str) -> Name {
    Name::from_ascii(text).unwrap()
}

fn record(owner: &str, data: RData) -> Record {
    Record::from_rdata(name(owner), 60, data)
}

/// A `_controllers` record in two strings, as a long one comes.
fn naming(owner: &str, label: &str) -> Record {
    let strings =
        ["v=1;controller=did:pkh:".into(), format!("eip155:1:{}", testing::address(label))];
    record(
        owner,
        RData::TXT(
            TXT::try_new(
                strings.into_iter().map(|text: String| text.into_bytes().into_boxed_slice()),
            )
            .unwrap(),
        ),
    )
}

fn signed(signer: &DnssecSigner, record: Record) -> Vec<Record> {
    let mut set = RecordSet::with_ttl(record.name.clone(), record.record_type(), record.ttl);
    set.insert(record.clone(), 0);
    let since = SystemTime::now() - Duration::from_secs(600);
    let signature = RRSIG::from_rrset(&set, DNSClass::IN, since.into(), signer).unwrap();
    let signature = Record::from_rdata(
        record.name.clone(),
        record.ttl,
        RData::DNSSEC(DNSSECRData::RRSIG(signature)),
    );
    vec![record, signature]
}

/// The answer and authority sections for a question.
fn answer(signer: &DnssecSigner, owner: &str, kind: RecordType) -> (Vec<Record>, Vec<Record>) {
    let alias = |target| signed(signer, record(owner, RData::CNAME(CNAME(name(target)))));
    let answers = match (owner, kind) {
        ("example.", RecordType::DNSKEY) => {
            signed(signer, record(owner, RData::DNSSEC(DNSSECRData::DNSKEY(signer.to_dnskey()))))
        }
        ("example." | "unsigned.example.", RecordType::NS) => {
            vec![record(owner, RData::NS(NS(name("ns.example."))))]
        }
        ("unsigned.example.", RecordType::DS) => {
            let types = [RecordType::NS, RecordType::RRSIG, RecordType::NSEC];
            let no_ds = RData::DNSSEC(DNSSECRData::NSEC(NSEC::new(name("z.example."), types)));
            return (Vec::new(), signed(signer, record(owner, no_ds)));
        }
        ("_controllers.signed.example.", RecordType::TXT) => {
            signed(signer, naming(owner, "seller"))
        }
        ("_controllers.alias.example.", RecordType::TXT) => alias("_controllers.signed.example."),
        ("_controllers.leaves.example.", RecordType::TXT) => {
            alias("_controllers.unsigned.example.")
        }
        ("_controllers.unsigned.example." | "_controllers.stripped.example.", RecordType::TXT) => {
            vec![naming(owner, "seller")]
        }
        ("_controllers.enters.unsigned.example.", RecordType::TXT) => {
            vec![record(owner, RData::CNAME(CNAME(name("_controllers.signed.example."))))]
        }
        ("_controllers.altered.example.", RecordType::TXT) => {
            vec![naming(owner, "seller"), signed(signer, naming(owner, "other")).remove(1)]
        }
        ("_controllers.stray.example.", RecordType::TXT) => {
            signed(signer, naming("_controllers.signed.example.", "seller"))
        }
        _ => Vec::new(),
    };
    (answers, Vec::new())
}

/// Starts the server, and writes its key to the file `anchor`.
fn serve(home: &Home) -> SocketAddr {
    let key = Ed25519SigningKey::from_pkcs8(&Ed25519SigningKey::generate_pkcs8().unwrap()).unwrap();
    let public = DNSKEY::from_key(&key.to_public_key().unwrap());
    home.write("anchor", format!("example. 60 IN DNSKEY {public}\n"));
    let signer =
        DnssecSigner::new(public, Box::new(key), name("example."), Duration::from_secs(3600));
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = socket.local_addr().unwrap();
    std::thread::spawn(move || {
        let mut packet = [0; 4096];
        while let Ok((length, client)) = socket.recv_from(&mut packet) {
            let mut message = Message::from_vec(&packet[..length]).unwrap().into_response();
            let question = &message.queries[0];
            (message.answers, message.authorities) =
                answer(&signer, &question.name.to_lowercase().to_ascii(), question.query_type);
            socket.send_to(&message.to_vec().unwrap(), client).unwrap();
        }
    });
    address
}

/// `--only dns` keeps the command from looking for the host itself.
fn add(home: &Home, server: SocketAddr, host: &str, flags: &str) -> Outcome {
    run(home, &format!("trust add {host} --only dns --dns-server {server} --trust keys {flags}"))
}

#[test]
fn a_validated_record_is_trusted_and_kept() {
    let home = Home::new();
    let server = serve(&home);
    for host in ["signed.example", "alias.example:8443"] {
        assert_says(
            add(&home, server, host, "--dns-anchor anchor"),
            0,
            &format!("added    {}", seller().id()),
        );
    }
    let mut deal = Deal::new("a");
    deal.request.url = "https://signed.example/report".into();
    home.write("one", deal.evidence(&seller()).to_line());
    assert_says(run(&home, "verify one --trust keys"), 0, "VERIFIED");
    assert!(home.read("keys").contains("v=1;controller=did:pkh:eip155:1:"));
}

#[test]
fn any_other_is_shown_and_needs_confirming() {
    let home = Home::new();
    let server = serve(&home);
    for (host, flags, doubt) in [
        ("unsigned.example", "--dns-anchor anchor", "not signed"),
        ("leaves.example", "--dns-anchor anchor", "not signed"),
        ("enters.unsigned.example", "--dns-anchor anchor", "not signed"),
        ("stripped.example", "--dns-anchor anchor", "fails DNSSEC"),
        ("altered.example", "--dns-anchor anchor", "fails DNSSEC"),
        ("signed.example", "", "fails DNSSEC"),
    ] {
        let outcome = add(&home, server, host, flags);
        assert!(
            outcome.stderr.contains(seller().id().as_str()) && !home.path("keys").exists(),
            "{host}: {outcome:?}"
        );
        assert_says(outcome, 2, doubt);
    }
    assert_says(add(&home, server, "unsigned.example", "--accept-unvalidated-dns"), 0, "added");
}

#[test]
fn a_host_without_a_record_of_its_own_gives_no_key() {
    let home = Home::new();
    let server = serve(&home);
    for host in ["absent.example", "stray.example"] {
        assert_says(
            add(&home, server, host, "--dns-anchor anchor --accept-unvalidated-dns"),
            2,
            "no record",
        );
    }
    assert_says(add(&home, server, "127.0.0.1", ""), 2, "has no DNS record");
}
