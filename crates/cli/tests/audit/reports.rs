//! The reports, read by the programs that they are for.

use std::process::Command;

use x402_receipt::testing;

use crate::planted::troubled;
use crate::world::World;

const HOSTILE: &str =
    "=1+1;@\"\\ <img src=x onerror=document.title='owned'></script>\u{1b}[2J\n2020-01-01 open X";

/// Books with every fault, a second token and a resource whose name attacks each report.
fn hostile() -> World {
    let mut world = troubled();
    let mut deal = world.deal(7);
    let mut evidence = world.evidence(&deal);
    evidence.request.as_mut().unwrap().url = HOSTILE.into();
    world.settle(&deal);
    world.enter_both(evidence);
    deal = world.deal(123);
    deal.terms.asset = testing::address("another token").into();
    world.complete(&deal);
    world
}

fn run(world: &World, program: &str, arguments: &str) -> Result<String, String> {
    let mut command = Command::new(program);
    command.args(arguments.split(' ')).current_dir(world.home.path("")).env("LC_ALL", "C.UTF-8");
    let output = command.env("HOME", world.home.path("")).output().expect(program);
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

#[test]
fn text_stays_text_in_the_terminal_and_the_spreadsheet() {
    let world = hostile();
    let outcome = world.audit("--chain logs.json --complete --csv rows.csv");
    assert!(outcome.code == 1 && !outcome.stdout.contains('\u{1b}'), "{outcome:?}");
    let rows = world.home.read("rows.csv");
    assert!(rows.contains(",\"'=1+1;'@\"\""), "{rows}");
    assert_eq!(rows.matches(",confirmed,").count() as u64, world.total.0);
}

#[test]
fn a_row_says_what_is_proven() {
    let mut world = World::new();
    let deal = world.honest(1000);
    world.audit("--chain logs.json --csv rows.csv");
    let expected = format!(
        "eip3009,{},{},https://api.example.com/report,0.001000,0.001000,1000,confirmed,unstated,\
         settled delivered,settled delivered,verified,\
         signature signer authorization payment request response time settlement,,\
         seller.jsonl:1 buyer.jsonl:1\n",
        deal.nonce, deal.transaction
    );
    assert!(world.home.read("rows.csv").ends_with(&expected), "{}", world.home.read("rows.csv"));
}

#[test]
fn the_daily_roll_up_carries_fractions_of_a_cent() {
    let mut world = World::new();
    for amount in [6000, 6000, 1_018_001] {
        world.honest(amount);
        world.now = world.now.plus(86_400);
    }
    for (side, expected) in [
        ("seller", ["0.00 0.006000", "0.01 0.002000", "1.02 0.000001"]),
        ("buyer", ["0.00 -0.006000", "-0.01 -0.002000", "-1.02 -0.000001"]),
    ] {
        world.audit(&format!("--chain logs.json --daily days.csv --books {side}"));
        let days = world.home.read("days.csv");
        let cells = days.lines().skip(1).map(|line| line.split(',').collect::<Vec<_>>());
        assert_eq!(cells.map(|it| format!("{} {}", it[1], it[6])).collect::<Vec<_>>(), expected);
    }
}

/// The program accepts both sides' journals, and rejects one whose entry is a unit off.
fn assert_checked_by(program: &str, arguments: &str, journal: &str) {
    let world = hostile();
    for side in ["seller", "buyer"] {
        world.audit(&format!("--chain logs.json --complete --journal {journal} --books {side}"));
        assert_eq!(run(&world, program, arguments), Ok(String::new()));
        world
            .home
            .write(journal, world.home.read(journal).replace("0.000007 USDC", "0.000008 USDC"));
        assert!(run(&world, program, arguments).is_err());
    }
}

#[test]
#[ignore = "needs bean-check"]
fn beancount_accepts_the_journal() {
    assert_checked_by("bean-check", "--no-cache books.beancount", "books.beancount");
}

#[test]
#[ignore = "needs hledger"]
fn hledger_accepts_the_journal() {
    assert_checked_by("hledger", "-f books.journal check --strict ordereddates", "books.journal");
}

#[test]
#[ignore = "needs chromium"]
fn the_page_filters_in_a_browser_and_loads_nothing() {
    const USER: &str = "<script>
        const choose = (field, value) => {
          field.value = value;
          field.dispatchEvent(new Event('input', { bubbles: true }));
          return [...document.querySelectorAll('article')].filter((it) => it.offsetHeight).length;
        };
        document.body.dataset.seen = [
          choose(document.querySelector('select'), 'not_settled'),
          choose(document.querySelector('input'), 'CANCELLED'),
          document.images.length + performance.getEntriesByType('resource').length,
          document.body.innerText.includes('<img src=x'),
          document.documentElement.scrollWidth <= innerWidth,
        ];
        </script>";
    let world = hostile();
    world.audit("--chain logs.json --complete --html page.html");
    world.home.write("used.html", world.home.read("page.html") + USER);
    let arguments = "--headless --no-sandbox --disable-gpu --disable-background-networking \
                     --user-data-dir=profile --dump-dom used.html";
    let page = run(&world, "chromium", arguments).unwrap();
    assert!(
        page.contains("data-seen=\"3,1,0,true,true\""),
        "{:?}",
        page.lines().find(|it| it.contains("<body"))
    );
    assert!(page.contains("<title>x402 audit"));
}

#[test]
fn findings_past_what_is_shown_are_counted() {
    let mut world = World::new();
    for _ in 0..251 {
        world.honest(1);
    }
    let shown = world.audit("--html audit.html --csv rows.csv").stdout;
    assert!(shown.contains("unconfirmed (251)") && shown.contains("and 241 more"), "{shown}");
    let page = world.home.read("audit.html");
    assert!(page.matches("<article").count() == 250 && page.contains("lists all 251"));
    assert_eq!(world.home.read("rows.csv").lines().count(), 1 + 251);
}
