//! Configs that are wrong, and configs that are only saved another way.

use crate::common::Home;
use crate::process::{Process, edit_config, home, seller_key};
use crate::wire::Upstream;

const PAYEE: &str = "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913";

/// A gate whose route is on lines 9 to 13.
fn gate(upstream: &Upstream) -> Home {
    let url = &upstream.url;
    let tables = format!(
        "[facilitator]\nurl = \"{url}\"\n[chain]\nbase = \"{url}/hunter2\"\n\
         [[route]]\nmatch = \"GET /report\"\nprice = \"$0.001\"\nnetwork = \"eip155:8453\"\npay_to = \"{PAYEE}\"\n"
    );
    home(url, &tables)
}

#[test]
fn each_mistake_is_refused_with_its_line_and_without_its_secrets() {
    let upstream = Upstream::new();
    let (key, price) = ("key = \"seller.key\"", "price = \"$0.001\"");
    let secret = seller_key().to_file_text().trim().to_owned();
    let pasted = [
        format!("key = \"{secret}\""),
        format!("key = \"{}\"", &secret[..60]),
        format!("key_env = \"{secret}\""),
    ];
    let facilitator = format!("[facilitator]\nurl = \"{}\"", upstream.url);
    let before_tables = |line: &str| format!("{key}\n{line}");
    for (from, to, expected) in [
        ("public_url", "pubic_url", "line 2: unknown key `pubic_url`"),
        (price, "prise = \"$1\"", "line 11: unknown key `prise`"),
        (
            "listen = \"127.0.0.1:0\"",
            "listen = \"8402\"",
            "line 1: `listen`: expected an address and a port",
        ),
        ("example.com\"", "example.com/v1\"", "line 2: `public_url`: expected an origin"),
        ("public_url", "# public_url", "receipt.toml: missing key `public_url`"),
        ("hunter2\"", "hunter2", "line 8: `base`:"),
        (key, "", "receipt.toml: missing key `key`"),
        (key, "key = \"lost.key\"", "line 4: `key`: cannot read lost.key"),
        (key, &pasted[0], "line 4: `key`: expected the name of a key file"),
        (key, &pasted[1], "line 4: `key`: expected the name of a key file"),
        (key, &pasted[2], "line 4: `key_env`: the environment variable that it names is not set"),
        (key, &before_tables("key_env = \"HOME\""), "line 5: `key_env`: give `key` or `key_env`"),
        (
            key,
            &before_tables(&format!("previous_keys = [\"{secret}\"]")),
            "line 5: `previous_keys`: expected an address",
        ),
        (key, &before_tables("kid = \"did:web\""), "line 5: `kid`: an EIP-712 receipt has no kid"),
        (
            key,
            &before_tables("ledger = \"mysql://me:hunter2@db\""),
            "line 5: `ledger`: expected the name of a file",
        ),
        (
            key,
            &before_tables("trusted_proxies = [\"nginx\"]"),
            "line 5: `trusted_proxies`: expected an IP",
        ),
        (
            key,
            &before_tables("[limits]\nclient_timeout_ms = 0"),
            "line 6: `client_timeout_ms`: expected milliseconds",
        ),
        (
            key,
            &before_tables("ledger = \"$DATABASE_URL\""),
            "line 5: `ledger`: nothing is expanded",
        ),
        (key, &before_tables("ledger = \"C:\\temp\\new.db\""), "needs single quotes"),
        (key, "key = \"C:\\Users\\seller.key\"", "line 4: `key`: a text with backslashes"),
        (&facilitator, "\n", "line 9: this is for the gate, which needs a [facilitator]"),
        ("base = ", "polygon = ", "line 12: `network`: the gate needs a node"),
        ("eip155:8453", "bsae", "line 12: `network`: expected a network"),
        ("eip155:8453", "eip155:7", "line 12: `network`: no USDC is known"),
        (
            price,
            "price = \"$0.0000001\"",
            "line 11: `price`: the price is finer than the token's 6 decimals",
        ),
        (price, "price = 0.001", "line 11: `price`: expected dollars in quotes"),
        (price, "price = \"1\"", "line 11: `price`:"),
        (price, "price = \"$0,001\"", "line 11: `price`: expected dollars"),
        (price, "price = \"$0\"", "line 11: `price`: the price is zero"),
        (price, "price = -1000", "line 11: `price`: expected dollars"),
        (
            price,
            &format!(
                "{price}\ntoken = {{ address = \"0x{:040}\", name = \"Coin\", version = \"1\" }}",
                7
            ),
            "line 11: `price`: dollars are for USDC",
        ),
        ("GET /report", "GTE /report", "line 10: `match`: bad pattern"),
        (
            "[[route]]",
            "[[route]]\nmatch = \"GET /Report/\"\nprice = \"free\"\n[[route]]",
            "line 13: `match`: the pattern repeats",
        ),
        (price, "max_timeout_seconds = \"9\"", "string \"9\", expected a whole number above zero"),
        (price, "", "line 9: missing key `price`"),
        (price, "price = \"free\"", "line 5: no [[route]] has a price"),
        (
            price,
            "accepts = [\n{ price = \"$1\" },\n{ price = 2000 }]",
            "line 13: this route already accepts",
        ),
        (
            PAYEE,
            &PAYEE.replace("913", "914"),
            "line 13: `pay_to`: expected an address whose mixed-case checksum",
        ),
        (PAYEE, &format!("0x{:040}", 0), "line 13: `pay_to`: nobody owns"),
        (PAYEE, &format!("0x{}", "1".repeat(40)), "line 13: `pay_to`: this is the placeholder"),
    ] {
        let home = gate(&upstream);
        edit_config(&home, from, to);
        let outcome = home.run(["serve", "--check"]);
        assert!(outcome.code == 2 && outcome.stderr.contains(expected), "{to}: {outcome:?}");
        assert!(!outcome.stderr.contains("hunter2") && !outcome.stderr.contains(&secret[2..40]));
        assert!(!home.path("ledger.db").exists());
    }
}

#[test]
fn a_config_saved_on_windows_reads_the_same() {
    let upstream = Upstream::new();
    let home = home(&upstream.url, "");
    let (clean, text) = (home.run(["serve", "--check"]), home.read("receipt.toml"));
    assert_eq!(clean.code, 0, "{clean:?}");
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for bytes in [windows.encode_utf16().flat_map(u16::to_le_bytes).collect(), windows.into_bytes()]
    {
        home.write("receipt.toml", bytes);
        assert_eq!(home.run(["serve", "--check"]).stdout, clean.stdout);
    }
}

#[test]
fn paths_are_from_the_config_and_not_from_the_working_folder() {
    let (upstream, elsewhere) = (Upstream::new(), Home::new());
    let home = home(&upstream.url, "");
    let config = home.path("receipt.toml");
    drop(Process::start(elsewhere.command(["serve", "--config", config.to_str().unwrap()])));
    assert!(home.path("ledger.db").exists() && !elsewhere.path("ledger.db").exists());
}

#[test]
fn the_manuals_configs_start() {
    let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/configuration.md");
    let (manual, upstream) = (std::fs::read_to_string(manual).unwrap(), Upstream::new());
    let examples: Vec<_> =
        manual.split("```toml").skip(1).map(|it| it.split("```").next().unwrap()).collect();
    assert!(!examples.is_empty());
    for example in examples {
        let home = home(&upstream.url, "");
        let urls = [
            "https://facilitator.example.com",
            "https://base.example.com",
            "http://127.0.0.1:3000",
        ];
        let local =
            urls.iter().fold(example.to_owned(), |text, url| text.replace(url, &upstream.url));
        home.write("receipt.toml", format!("listen = \"127.0.0.1:0\"{local}"));
        let mut command = home.command(["serve"]);
        command
            .env("SELLER_KEY", &*seller_key().to_file_text())
            .env("FACILITATOR_AUTH", "Bearer x");
        command.env("BASE_RPC_URL", &upstream.url).env("POLYGON_RPC_URL", &upstream.url);
        assert_eq!(Process::start(command).get("/.well-known/did.json", "").status(), 200);
    }
}
