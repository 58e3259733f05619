//! `receipt demo`, and the commands that it prints.

use crate::common::Home;
use crate::process::shell;

#[test]
fn it_runs_twice_and_the_commands_that_it_prints_work() {
    let home = Home::new();
    assert_eq!(home.run(["demo", "--out", "it's mine"]).code, 0);
    home.write("it's mine/notes.txt", "kept");
    // Nothing on loopback may go through a proxy, least of all one that hangs up.
    let proxy = crate::wire::Upstream::new();
    let demo = home
        .command(["demo", "--out", "it's mine"])
        .env("HTTP_PROXY", &proxy.url)
        .output()
        .unwrap();
    assert!(demo.status.success() && !proxy.has_caller(), "{demo:?}");
    assert_eq!(home.read("it's mine/notes.txt"), "kept");

    let story = String::from_utf8(demo.stdout).unwrap();
    let commands: Vec<_> = story.split_once("Check it yourself:\n").unwrap().1.lines().collect();
    let expected =
        [(0, "VERIFIED"), (1, "response"), (1, "nonce"), (0, "0.004"), (1, "missing_from_seller")];
    assert_eq!(commands.len(), expected.len());
    for (command, (code, text)) in commands.into_iter().zip(expected) {
        let output = shell(&home, command).output().unwrap();
        assert_eq!(output.status.code(), Some(code), "{command}");
        assert!(String::from_utf8_lossy(&output.stdout).contains(text), "{command}: {output:?}");
    }
}

#[test]
fn it_never_replaces_a_file_that_it_did_not_write() {
    let home = Home::new();
    home.write("seller.jsonl", "real sales");
    let outcome = home.run(["demo", "--out", "."]);
    assert!(outcome.code == 2 && outcome.stderr.contains("seller.jsonl"), "{outcome:?}");
    assert_eq!(home.read("seller.jsonl"), "real sales");
}
