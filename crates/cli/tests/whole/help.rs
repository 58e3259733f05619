//! Help, man pages and completions.

use crate::common::Home;

#[test]
fn every_command_has_a_man_page_and_help_with_an_example_and_its_exit_codes() {
    let home = Home::new();
    assert_eq!(home.run(["man", "--out", "man1"]).code, 0);
    let pages: Vec<_> = std::fs::read_dir(home.path("man1"))
        .unwrap()
        .map(|page| page.unwrap().file_name().into_string().unwrap())
        .collect();
    assert!(pages.contains(&"receipt-ledger-export.1".to_owned()), "{pages:?}");
    let lacking: Vec<_> = (pages.iter())
        .filter(|page| {
            let help =
                home.run(page.trim_end_matches(".1").split('-').skip(1).chain(["--help"])).stdout;
            !(help.contains("Example") && help.contains("Exit code"))
        })
        .collect();
    assert!(lacking.is_empty(), "{lacking:?}");
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(Home::new().run(["completions", shell]).stdout.contains("max-price"), "{shell}");
    }
}
