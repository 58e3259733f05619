//! Purging, pruning and checking.

use super::*;

on_both!(
    only_answers_whose_time_has_come_are_purged,
    purging_never_takes_an_answer_that_is_owed_again,
    pruning_leaves_hashes_and_whatever_is_still_needed,
    check_names_each_kind_of_damage,
);

fn purged_at(label: &str, time: Option<i64>) -> Record {
    with(sale(label), |it| it.purge_at = time.map(Millis))
}

async fn only_answers_whose_time_has_come_are_purged(place: &Place) {
    let (ledger, other) = (place.open().await, place.open().await);
    let owed = put_answered(&ledger, purged_at("owed", None)).await;
    let open = put_answered(&ledger, purged_at("open", Some(i64::MAX))).await;
    let lapsed = (0..300).map(|n| put_answered(&ledger, purged_at(&n.to_string(), Some(n))));
    let lapsed = join_all(lapsed).await;

    let (here, there) = tokio::join!(ledger.purge(), other.purge());
    assert_eq!((here.unwrap() + there.unwrap(), ledger.purge().await), (300, Ok(0)));
    assert_eq!(ledger.answer(owed.key()).await, Ok(Some(answer())));
    assert_eq!(ledger.answer(open.key()).await, Ok(Some(answer())));
    assert_eq!(stored(&ledger, &lapsed[0]).await.unwrap().evidence, lapsed[0].evidence);
    assert_eq!(ledger.check(|_| {}).await, Ok(Checked { records: 302, answers: 2, faults: 0 }));
}

async fn purging_never_takes_an_answer_that_is_owed_again(place: &Place) {
    let (ledger, other, answer) = (place.open().await, place.open().await, answer());
    let lapsed = (0..60).map(|n| put_answered(&ledger, purged_at(&n.to_string(), Some(n))));
    let mut records = join_all(lapsed).await;
    let renewals = records.iter_mut().map(|record| {
        record.purge_at = None;
        store(&ledger, record, &answer)
    });
    let (purged, renewed) = tokio::join!(other.purge(), join_all(renewals));
    assert!(purged.is_ok() && renewed.iter().all(Result::is_ok), "{purged:?} {renewed:?}");
    assert_eq!(ledger.check(|_| {}).await.unwrap().answers, 60);
}

async fn pruning_leaves_hashes_and_whatever_is_still_needed(place: &Place) {
    let (ledger, cut) = (place.open().await, testing::THEN.plus(1));
    let key = testing::key(Algorithm::Eip712, "seller");
    let bought = |label| Record::new(Deal::new(label).evidence(&key));
    let sold = |label, time| {
        with(purged_at(label, time), |it| {
            (it.evidence.request, it.evidence.response) = (None, None)
        })
    };
    let old = put(&ledger, bought("old")).await;
    let lapsed = put_answered(&ledger, sold("lapsed", Some(0))).await;
    let spared = [
        put(&ledger, with(bought("recent"), |it| it.evidence.recorded_at = cut)).await,
        put(&ledger, with(bought("open"), |it| it.hold = name("purchase"))).await,
        put(&ledger, with(bought("doubtful"), |it| it.evidence.state = State::Unknown)).await,
        put_answered(&ledger, sold("owed", None)).await,
        put_answered(&ledger, sold("replayable", Some(i64::MAX))).await,
        put_answered(
            &ledger,
            with(sold("recently lapsed", Some(0)), |it| it.evidence.recorded_at = cut),
        )
        .await,
    ];

    let (before, pruned) =
        (export(&ledger).await, Pruned { bodies: 2, body_bytes: 42, answers: 1, still_open: 2 });
    assert_eq!(ledger.prune(cut, Pruning::DryRun).await, Ok(pruned));
    assert_eq!(export(&ledger).await, before);
    assert_eq!(ledger.prune(cut, Pruning::ForReal).await, Ok(pruned));
    assert_eq!(
        ledger.prune(cut, Pruning::ForReal).await,
        Ok(Pruned { still_open: 2, ..Pruned::default() })
    );

    let (deal, mut expected) = (Deal::new("old"), old.evidence.clone());
    expected.request.as_mut().unwrap().body = deal.request.body.to_hashed();
    expected.response.as_mut().unwrap().body = Body::Hash(Digest::sha256(deal.answer));
    assert_eq!(stored(&ledger, &old).await.unwrap().evidence, expected);
    assert_eq!(all(ledger.scan(Filter::All)).await[2..], spared);
    assert_eq!(ledger.answer(lapsed.key()).await, Ok(None));
    assert_eq!(ledger.check(|_| {}).await.unwrap().answers, 3);
}

async fn check_names_each_kind_of_damage(place: &Place) {
    let ledger = place.open().await;
    for n in 1..=8 {
        put_answered(&ledger, sale(&n.to_string())).await;
    }
    assert_eq!(faults(&ledger).await, [""; 0]);
    let secret = r#""payment":{"extensions":{"recovery":{}},"#;
    place.sql(&format!(
        r#"DELETE FROM records WHERE id = 1;
        UPDATE records SET evidence = substr(evidence, 1, 50) WHERE id = 2;
        UPDATE records SET evidence = replace(evidence, '"seller"', '"buyer"') WHERE id = 3;
        UPDATE records SET state = 'unpaid' WHERE id = 4;
        UPDATE records SET evidence = replace(evidence, '"payment":{{', '{secret}') WHERE id = 5;
        UPDATE answers SET body = headers WHERE record = 6;
        UPDATE answers SET status = 7 WHERE record = 7"#
    ));
    let expected = [
        "record 1: it is gone",
        "record 2: not valid JSON",
        "filed under another payment",
        "indexed columns",
        "indexed columns",
        "retry secret",
        "not the one that was released",
        "record 7: its stored answer is unreadable",
    ];
    let found = faults(&ledger).await;
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    assert!(
        found.iter().zip(expected).all(|(found, expected)| found.contains(expected)),
        "{found:#?}"
    );
}

#[tokio::test]
async fn check_finds_a_torn_page_in_a_file() {
    let place = Place::sqlite();
    put(&place.open().await, sale("a")).await;
    let mut bytes = std::fs::read(place.file()).unwrap();
    bytes[2 * 4096..3 * 4096].fill(0);
    std::fs::write(place.file(), bytes).unwrap();
    assert!(!faults(&place.open().await).await.is_empty());
}
