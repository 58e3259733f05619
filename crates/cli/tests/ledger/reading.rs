//! `list`, `show` and `export`.

use serde_json::Value;

use super::*;

#[tokio::test]
async fn list_has_a_line_for_each_purchase_and_filters_by_state() {
    let (home, deal) = (Home::new(), Deal::new("a"));
    let mut doubtful = unknown_sale("b");
    doubtful.reason = Some("lost\x1b[2J".into());
    ledger_of(&home, "l.db", [deal.evidence(&seller()), doubtful]).await;

    let all = home.run(["ledger", "list", "l.db"]);
    assert_eq!((all.code, all.stdout.lines().count(), all.stderr.trim()), (0, 3, "2 purchases"));
    assert_eq!(
        home.run(["ledger", "list", "l.db", "--state", "unknown"]).stdout,
        "RECORDED              STATE    NAME                PURCHASE\n\
         2026-09-21T14:13:20Z  unknown  operation--------b  0.001 USDC on Base \
         for POST https://api.example.com/report?city=oslo  (\"lost\\u{1b}[2J\")\n"
    );
    let settled = home.run(["ledger", "list", "l.db", "--state", "settled", "--json"]);
    let line: Value = serde_json::from_str(&settled.stdout).unwrap();
    assert_eq!(
        [&line["nonce"], &line["amount"], &line["receipt"]],
        [&deal.nonce.to_string(), "1000", "bound"]
    );
    let none = home.run(["ledger", "list", "l.db", "--state", "unpaid"]);
    assert_eq!((none.code, none.stdout.as_str(), none.stderr.trim()), (0, "", "0 purchases"));
}

#[tokio::test]
async fn show_finds_a_purchase_by_each_of_its_names() {
    let (home, deal) = (Home::new(), Deal::new("a"));
    let evidence = deal.evidence(&seller());
    ledger_of(&home, "l.db", [unknown_sale("b"), evidence.clone()]).await;
    let operation = Record::new(evidence.clone()).operation_id().unwrap();
    let nonce = deal.nonce.to_string();
    for name in [operation.to_string(), nonce.to_uppercase(), nonce, deal.transaction.to_string()] {
        let shown = home.run(["ledger", "show", "l.db", &name]);
        assert_eq!(Evidence::from_slice(shown.stdout.as_bytes()), Ok(evidence.clone()), "{name}");
    }
}

#[tokio::test]
async fn show_says_when_none_or_several_match() {
    let (home, first) = (Home::new(), Deal::new("a"));
    let second = Deal { transaction: first.transaction.clone(), ..Deal::new("b") };
    ledger_of(&home, "l.db", [first.unreceipted(), second.unreceipted(), unknown_sale("a")]).await;
    let show = |rest: &[&str]| home.run(["ledger", "show", "l.db"].iter().chain(rest));
    let (transaction, nonce) = (first.transaction.to_string(), first.nonce.to_string());

    let none = show(&["no-such-operation-id"]);
    assert!(none.code == 1 && none.stderr.contains("has no purchase"), "{none:?}");
    let several = show(&[&transaction]);
    assert_eq!((several.code, several.stdout.as_str()), (1, ""));
    assert!(several.stderr.contains(&nonce) && several.stderr.contains(&second.nonce.to_string()));
    assert_eq!(show(&[&transaction, "--all"]).stdout.lines().count(), 2);
    assert_eq!([show(&[&nonce]).code, show(&[&nonce, "--side", "seller"]).code], [1, 0]);
}

#[tokio::test]
async fn export_reads_a_ledger_that_is_open_elsewhere() {
    let home = Home::new();
    let all = [Deal::new("a").evidence(&seller()), unknown_sale("b")];
    let _open = ledger_of(&home, "l.db", all.clone()).await;
    let export = home.run(["ledger", "export", "l.db"]);
    assert_eq!(export.stdout, all.map(|evidence| evidence.to_line() + "\n").concat());
}

#[test]
fn a_mistyped_ledger_is_not_taken_for_an_empty_one() {
    let home = Home::new();
    let missing = home.run(["ledger", "export", "ledgr.db"]);
    assert!(missing.code == 2 && missing.stderr.contains("no ledger at ledgr.db"), "{missing:?}");
    assert!(!home.path("ledgr.db").exists());
    let other = home.run(["ledger", "list", home.write("notes.txt", "some notes\n".repeat(20))]);
    assert!(other.code == 2 && other.stderr.contains("is not a ledger"), "{other:?}");
}
