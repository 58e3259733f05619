//! Explorers' CSV exports, as downloaded and as spreadsheets save them.

use x402_receipt::testing::{self, Deal};

use crate::world::{World, assert_refused, report};

const ETHERSCAN: [&str; 2] = [
    "Txhash|Blockno|UnixTimestamp|DateTime (UTC)|From|To|TokenValue|USDValueDayOfTx|ContractAddress|TokenName|TokenSymbol",
    "TX|7|SECONDS|DATE|FROM|TO|AMOUNT|$0.00|TOKEN|USDC|USDC",
];
const OF_ONE_TOKEN: [&str; 2] = [
    "Transaction Hash|Blockno|UnixTimestamp|DateTime (UTC)|From|To|Quantity|Method",
    "TX|7|SECONDS|DATE|FROM|TO|AMOUNT|Transfer With Authorization",
];
const OF_A_PAGE: [&str; 2] = [
    "Transaction Hash|Status|Method|BlockNo|DateTime (UTC)|From|From_Nametag|To|To_Nametag|Amount|Value (USD)|Token",
    "TX|Success|Transfer|7|DATE|FROM||TO||AMOUNT|$0.00|USDC(USDC)",
];
const BLOCKSCOUT: [&str; 2] = [
    "TxHash|BlockNumber|UnixTimestamp|FromAddress|ToAddress|TokenContractAddress|Type|TokenDecimals|TokenSymbol|TokensTransferred|TransactionFee|Status|ErrCode",
    "TX|7|DATE.000000Z|FROM|TO|TOKEN|IN|6|USDC|AMOUNT|21000|ok|",
];

fn export([header, row]: [&str; 2], separator: &str, rows: &[(&Deal, &str)]) -> String {
    let fill = |(deal, amount): &(&Deal, &str)| {
        (row.replace("TOKEN", &deal.terms.asset.to_string()))
            .replace("TX", &deal.transaction.to_string())
            .replace("SECONDS", &deal.at.0.to_string())
            .replace("DATE", &deal.at.to_string().replace('T', " ").replace('Z', ""))
            .replace("FROM", &deal.payer().to_string().to_lowercase())
            .replace("TO", &deal.terms.pay_to.to_string())
            .replace("AMOUNT", amount)
    };
    let quote =
        |line: String| format!("\"{}\"\r\n", line.replace('|', &format!("\"{separator}\"")));
    [header.to_owned()].into_iter().chain(rows.iter().map(fill)).map(quote).collect()
}

#[test]
fn every_layout_and_locale_gives_the_same_total() {
    let mut world = World::new();
    let (small, large) = (world.honest(1000), world.honest(1_234_500_001));
    for (layout, separator, amounts) in [
        (ETHERSCAN, ",", ["0.001", "1,234.500001"]),
        (ETHERSCAN, ";", ["0,001", "1.234,500001"]),
        (ETHERSCAN, "\t", ["0,001", "1\u{a0}234,500001"]),
        (ETHERSCAN, ";", ["1,000E-03", "1234,500001"]),
        (OF_ONE_TOKEN, ",", ["1E-03", "1234.500001"]),
        (OF_A_PAGE, ",", ["0.001000", "1,234.500001"]),
        (BLOCKSCOUT, ",", ["1000", "1234500001"]),
    ] {
        let text = export(layout, separator, &[(&large, amounts[1]), (&small, amounts[0])]);
        world.home.write("plain.csv", &text);
        world.home.write(
            "resaved.csv",
            format!("\u{feff}My transfers\n\n{}\n{separator}{separator}\n", text.to_uppercase()),
        );
        for files in ["plain.csv", "resaved.csv", "plain.csv --chain resaved.csv"] {
            let report = world.assert_audit(&format!("--token base --chain {files}"));
            assert_eq!(report["coverage"][0]["matchedByCount"], 2);
            assert_eq!(report["plainTransfers"], serde_json::json!([]));
        }
    }
    let report = world.assert_audit("--chain plain.csv --chain logs.json");
    assert_eq!(report["coverage"][0]["matchedByCount"], 0);
    assert_eq!(report["plainTransfers"], serde_json::json!([]));
}

#[test]
fn an_amount_that_is_unclear_or_damaged_names_its_cell() {
    let mut world = World::new();
    let deal = world.honest(1_234_000);
    for (separator, amount, words) in [
        (";", "1.234", "may be 1.234 or 1234"),
        (",", "1.23E+00", "may have lost digits"),
        (",", "1.23E-02", "may have lost digits"),
        (",", "1.2340001", "finer than"),
        (",", "", "not an amount"),
    ] {
        world.home.write("export.csv", export(ETHERSCAN, separator, &[(&deal, amount)]));
        let outcome = world.audit("--chain export.csv");
        assert_refused(&outcome, "export.csv: line 2, column \"TokenValue\"");
        assert_refused(&outcome, words);
    }
    world.home.write("export.csv", export(OF_ONE_TOKEN, ",", &[(&deal, "1.234")]));
    assert_refused(&world.audit("--chain export.csv"), "--token");
}

#[test]
fn one_row_confirms_one_payment_and_only_in_its_own_token() {
    let mut world = World::new();
    let first = world.honest(1000);
    let second = Deal { transaction: first.transaction.clone(), ..world.deal(1000) };
    world.complete(&second);
    let mut spam = first.clone();
    spam.terms.asset = testing::address("spam").into();
    for (other_row, findings) in [(&spam, 1), (&second, 0)] {
        world.home.write(
            "export.csv",
            export(ETHERSCAN, ",", &[(&first, "0.001"), (other_row, "0.001")]),
        );
        let report = report(&world.audit("--chain export.csv --chain export.csv --json"));
        assert_eq!(report["findings"].as_array().unwrap().len(), findings);
        assert_eq!(report["totals"][0]["payments"], 2 - findings);
    }
}

#[test]
fn an_unknown_token_needs_its_decimals() {
    let mut world = World::new();
    let mut deal = world.deal(1_500_000_000_000_000_000);
    deal.terms.asset = testing::address("eighteen").into();
    world.complete(&deal);
    world.home.write("export.csv", export(ETHERSCAN, ",", &[(&deal, "1.5")]));
    assert_refused(&world.audit("--chain export.csv"), "decimals are not known");
    world.assert_audit(&format!("--chain export.csv --token {}:18", deal.terms.asset));
}

#[test]
fn a_rounded_amount_is_a_mismatch_and_no_unpaid_sale() {
    let mut world = World::new();
    let deal = world.honest(1_234_567);
    world.home.write("export.csv", export(ETHERSCAN, ",", &[(&deal, "1.23")]));
    world.expect("terms_mismatch", &deal);
    world.total = (1, 1_230_000);
    let report = world.assert_audit("--chain export.csv --complete");
    assert!(report["findings"][0]["message"].as_str().unwrap().contains("rounded"));
}

#[test]
fn exports_overlap_even_if_one_has_no_blocks() {
    let mut world = World::new();
    let first = world.honest(1000);
    let second = Deal { transaction: first.transaction.clone(), ..world.deal(1000) };
    world.complete(&second);
    let text = export(ETHERSCAN, ",", &[(&first, "0.001"), (&second, "0.001")]);
    world.home.write("without.csv", text.replace("Blockno", "Note"));
    world.home.write("with.csv", text);
    let report = world.assert_audit("--chain with.csv --chain without.csv");
    assert_eq!(report["plainTransfers"], serde_json::json!([]));
}

#[test]
fn an_export_that_ends_inside_an_amount_names_the_cell() {
    let mut world = World::new();
    let deal = world.honest(1234);
    let quoted = export(OF_ONE_TOKEN, ",", &[(&deal, "0.001234")]);
    for text in [quoted.replace('"', ""), quoted] {
        world.home.write("cut.csv", &text[..text.find("0.001234").unwrap() + 5]);
        let outcome = world.audit("--chain cut.csv --token base");
        assert_refused(&outcome, "line 2, column \"Quantity\": the file ends in this cell");
    }
}
