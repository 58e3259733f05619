//! `import`, `check` and `prune`, and a PostgreSQL URL in place of a file.

use x402_receipt::Body;
use x402_receipt_ledger::testing::PostgresServer;

use super::*;

fn purchases() -> [Evidence; 2] {
    [Deal::new("a").evidence(&seller()), unknown_sale("b")]
}

fn lines() -> String {
    purchases().map(|evidence| evidence.to_line() + "\n").concat()
}

#[test]
fn an_export_imports_alike_however_it_was_saved() {
    let utf16: Vec<u8> =
        format!("\u{feff}{}", lines()).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let pretty = serde_json::to_vec_pretty(&purchases()).unwrap();
    for saved in [lines().into(), lines().replace('\n', "\r\n\r\n").into(), utf16, pretty] {
        let home = Home::new();
        let first = home.run(["ledger", "import", "l.db", "--from", home.write("export", &saved)]);
        assert_eq!((first.code, first.stdout.trim()), (0, "2 records added"), "{first:?}");
        let again = home.run_with_input(["ledger", "import", "l.db", "--from", "-"], &saved);
        assert_eq!((again.code, again.stdout.trim()), (0, "0 records added, 2 already there"));
        assert_eq!(home.run(["ledger", "export", "l.db"]).stdout, lines());
    }
}

#[test]
fn import_names_each_line_that_it_leaves_out() {
    let home = Home::new();
    let import = |text: String| {
        home.run(["ledger", "import", "l.db", "--from", home.write("in.jsonl", text)])
    };
    for nothing in ["", "some notes\n", "{\"success\":true}"] {
        assert!(import(nothing.into()).code == 2 && !home.path("l.db").exists(), "{nothing}");
    }
    let cut = import(format!("{}\n{}", &lines()[..100], lines()));
    assert_eq!((cut.code, cut.stdout.trim()), (2, "2 records added, 1 unreadable"));
    assert!(cut.stderr.starts_with("in.jsonl, line 1: "), "{cut:?}");

    let other = Deal { answer: b"rain".into(), ..Deal::new("a") };
    let differing = import(lines() + &other.evidence(&seller()).to_line());
    let expected = format!("in.jsonl, line 3: {}: not imported", other.nonce);
    assert!(differing.code == 1 && differing.stderr.starts_with(&expected), "{differing:?}");
    assert_eq!(home.run(["ledger", "export", "l.db"]).stdout, lines());
}

#[tokio::test]
async fn check_tells_an_intact_file_from_a_damaged_one() {
    let home = Home::new();
    ledger_of(&home, "l.db", purchases()).await;
    let intact = home.run(["ledger", "check", "l.db"]);
    assert_eq!((intact.code, intact.stdout.trim()), (0, "intact: 2 records and 0 stored answers"));

    let mut bytes = std::fs::read(home.path("l.db")).unwrap();
    let at = bytes.windows(17).position(|it| it == br#""state":"settled""#).unwrap();
    bytes[at + 9] = b'k';
    let damaged = home.run(["ledger", "check", home.write("l.db", bytes)]);
    assert!(damaged.code == 1 && damaged.stdout.starts_with("record 1: `state`"), "{damaged:?}");
    let saved = home.run(["ledger", "import", "new.db", "--from", "l.db"]);
    assert_eq!((saved.code, saved.stdout.trim()), (2, "1 record added, 1 unreadable"));
}

#[tokio::test]
async fn a_pruned_purchase_still_verifies_with_its_bytes() {
    let (home, deal) = (Home::new(), Deal::new("a"));
    ledger_of(&home, "l.db", purchases()).await;
    let prune =
        |rest: &[&str]| home.run(["ledger", "prune", "l.db", "--before"].iter().chain(rest));
    let verify = |rest: &[&str]| {
        let shown = home.run(["ledger", "show", "l.db", &deal.nonce.to_string()]).stdout;
        let flags =
            ["verify", home.write("shown.json", shown), "--signer", &seller().id().to_string()];
        home.run(flags.iter().chain(rest)).code
    };
    assert!(prune(&["2026-09-21"]).stdout.starts_with("Removed 0 bodies"));
    assert!(prune(&["2026-09-22", "--dry-run"]).stdout.starts_with("Would remove 2 bodies"));
    assert_eq!(
        [prune(&["1790000000000"]).code, prune(&["22/09/2026"]).code, verify(&[])],
        [2, 2, 0]
    );

    assert_eq!(
        prune(&["2026-09-22"]).stdout,
        "Removed 2 bodies (42 bytes) and 0 stored answers recorded before 2026-09-22T00:00:00Z.\n\
         Kept the bodies of 1 open purchase.\n"
    );
    assert_eq!([verify(&[]), verify(&["--response", home.write("answer", &deal.answer)])], [3, 0]);
    let open = home.run(["ledger", "show", "l.db", "operation--------b"]).stdout;
    assert!(matches!(
        Evidence::from_slice(open.as_bytes()).unwrap().request.unwrap().body,
        Body::Bytes(_)
    ));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_url_serves_wherever_a_file_does() {
    let (home, server) = (Home::new(), PostgresServer::start());
    let url = server.database();
    ledger_of(&home, "l.db", purchases()).await;
    let empty = home.run(["ledger", "list", &url]);
    assert!(
        empty.code == 2 && empty.stderr.contains("no ledger at postgres://127.0.0.1:"),
        "{empty:?}"
    );

    assert_eq!(
        home.run(["ledger", "import", &url, "--from", "l.db"]).stdout.trim(),
        "2 records added"
    );
    assert_eq!(home.run(["ledger", "import", "back.db", "--from", &url]).code, 0);
    for command in ["export", "list", "check"] {
        let printed = |ledger| home.run(["ledger", command, ledger]).stdout;
        assert_eq!([printed(&url), printed("back.db")], [printed("l.db"), printed("l.db")]);
    }
    let bare = url.replace(&format!(":{}", PostgresServer::PASSWORD), "");
    let mut export = home.command(["ledger", "export", &bare]);
    assert!(!export.output().unwrap().status.success());
    assert_eq!(
        export.env("PGPASSWORD", PostgresServer::PASSWORD).output().unwrap().stdout,
        lines().as_bytes()
    );
}

#[tokio::test]
async fn a_password_is_never_printed() {
    let home = Home::new();
    ledger_of(&home, "l.db", []).await;
    // A server of ours that hangs up on everyone.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let host = listener.local_addr().unwrap();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    for url in [
        format!("postgres://me:hunter2@{host}/d"),
        format!("postgres://me:x@hunter2@{host}/d"),
        format!("postgres://{host}/d?password=hunter2&sslmod=require"),
        format!("postgress://me:hunter2@{host}/d"),
        "host=db password=hunter2".into(),
    ] {
        for arguments in [
            "export URL",
            "import URL --from l.db",
            "import l.db --from URL",
            "show l.db URL",
            "URL",
            "list l.db URL",
            "list --state URL",
            "prune l.db --before URL",
        ] {
            let arguments =
                arguments.split(' ').map(|word| if word == "URL" { &url } else { word });
            let outcome = home.run(["ledger"].into_iter().chain(arguments));
            assert!(
                outcome.code != 0 && !format!("{outcome:?}").contains("hunter2"),
                "{outcome:?}"
            );
        }
    }
}

#[test]
fn nor_is_a_private_key_in_the_wrong_place() {
    let key = seller().to_file_text();
    let outcome = Home::new().run(["ledger", "list", "l.db", key.trim()]);
    assert!(
        outcome.stderr.contains("unexpected argument") && !outcome.stderr.contains(&key[2..20]),
        "{outcome:?}"
    );
}
