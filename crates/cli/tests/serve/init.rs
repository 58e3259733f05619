//! `receipt init` and `receipt sandbox`: a newcomer's first sale.

use std::os::unix::fs::PermissionsExt as _;

use crate::common::Home;
use crate::process::{Process, edit_config, free_address, shell};
use crate::wire::Upstream;

/// Runs `init` and the sandbox, on free ports in place of the defaults. Returns the other commands.
fn begin(home: &Home) -> (Process, Vec<String>) {
    let init = home.run(["init"]);
    let [gate, facilitator, service] = [(); 3].map(|()| free_address().to_string());
    for (default, free) in [(8402, &gate), (8403, &facilitator), (8404, &service)] {
        edit_config(home, &format!("127.0.0.1:{default}"), free);
    }
    let commands = init.stdout.lines().filter_map(|line| line.strip_prefix("  "));
    let mut commands = commands.map(|command| command.replace("127.0.0.1:8402", &gate));
    let sandbox =
        format!("{} --listen {facilitator} --service {service}", commands.next().unwrap());
    (Process::start(shell(home, &sandbox)), commands.collect())
}

#[test]
fn every_commented_key_is_one_that_serve_takes() {
    let home = Home::new();
    let _sandbox = begin(&home);
    let config = home.read("receipt.toml");
    let is_setting = |line: &&str| line.starts_with('[') || line.contains(" = ");
    let lines =
        config.lines().map(|line| line.strip_prefix("# ").filter(is_setting).unwrap_or(line));
    home.write("receipt.toml", lines.collect::<Vec<_>>().join("\n"));
    assert!(home.read("receipt.toml").contains("\n[allowance]\nrequests"));
    let check = home.command(["serve", "--check"]).env("FACILITATOR_AUTH", "x").output().unwrap();
    assert!(check.status.success(), "{check:?}");
}

#[test]
fn it_keeps_a_key_and_never_replaces_a_config() {
    let (home, upstream) = (Home::new(), Upstream::new());
    let init =
        || home.run(["init", "shop", "--hook", "--alg", "eddsa", "--upstream", &upstream.url]);
    assert_eq!(init().code, 0);
    let key = home.read("shop/seller.key");
    assert_eq!(
        home.path("shop/seller.key").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    let check = home.run(["serve", "--check", "--config", "shop/receipt.toml"]);
    assert!(check.code == 0 && check.stdout.contains("the hook") && check.stdout.contains("eddsa"));

    home.write("shop/receipt.toml", "mine");
    assert_eq!((init().code, home.read("shop/receipt.toml")), (2, "mine".into()));
    std::fs::remove_file(home.path("shop/receipt.toml")).unwrap();
    assert_eq!((init().code, home.read("shop/seller.key")), (0, key));
}

#[test]
fn the_commands_that_init_prints_make_a_verified_sale() {
    let home = Home::new();
    let (mut sandbox, commands) = begin(&home);
    let [serve, keygen, fetch] = &commands[..] else { panic!("{commands:?}") };
    let _gate = Process::start(shell(&home, serve));
    assert!(shell(&home, keygen).output().unwrap().status.success());
    let bought = shell(&home, fetch).output().unwrap();
    assert!(String::from_utf8_lossy(&bought.stdout).contains("snow"), "{bought:?}");
    assert!(String::from_utf8_lossy(&bought.stderr).contains("VERIFIED"), "{bought:?}");
    sandbox.wait_for("0.001 USDC on Base Sepolia");
    sandbox.terminate();
    assert_eq!(sandbox.exit_code(), Some(0));
}
