//! Importing a ledger or an export.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use x402_receipt::Timestamp;

use super::*;

on_both!(
    export_then_import_is_the_identity,
    a_ledger_moves_in_and_out_with_nothing_lost,
    a_second_import_catches_up_and_never_goes_back,
    an_export_only_adds_to_what_is_known,
    what_cannot_be_copied_is_reported,
);

async fn import(into: &Ledger, source: &Ledger) -> Vec<Imported> {
    let mut outcomes = Vec::new();
    into.import(source, |outcome| outcomes.push(outcome)).await.unwrap();
    outcomes
}

fn any_evidence() -> impl Strategy<Value = Evidence> {
    let body = || {
        prop_oneof![
            vec(any::<u8>(), 0..40).prop_map(Body::Bytes),
            any::<[u8; 32]>().prop_map(|hash| Body::Hash(Digest(hash))),
            Just(Body::Missing),
        ]
    };
    let claims = (0..2usize, 0..3usize, 0..1u64 << 53, any::<Option<String>>());
    let parts = (any::<[bool; 3]>(), body(), body(), any::<(String, i64, f64)>());
    (any::<u64>(), claims, parts).prop_map(
        |(label, (side, state, at, reason), (has, asked, answered, extra))| {
            let mut evidence = sale(&label.to_string()).evidence;
            (evidence.recorded_by, evidence.state) = (Side::ALL[side], State::ALL[state]);
            (evidence.recorded_at, evidence.reason) = (Timestamp(at), reason);
            evidence.request.as_mut().unwrap().body = asked;
            evidence.response.as_mut().unwrap().body = answered;
            evidence.request.take_if(|_| !has[0]);
            evidence.settlement.take_if(|_| !has[1]);
            evidence.response.take_if(|_| !has[2]);
            let mut json = serde_json::to_value(evidence).unwrap();
            json["fromALaterRelease"] = serde_json::json!(extra);
            Evidence::from_json(json).unwrap()
        },
    )
}

async fn export_then_import_is_the_identity(place: &Place) {
    let elsewhere = place.sibling();
    let (original, copy) = (place.open().await, elsewhere.open().await);
    let drawn =
        vec(any_evidence(), 200).new_tree(&mut TestRunner::deterministic()).unwrap().current();
    join_all(drawn.into_iter().map(|evidence| put(&original, Record::new(evidence)))).await;
    let lines = export(&original).await;
    for outcome in [Imported::Added, Imported::Same] {
        let parsed = lines.iter().map(|line| Evidence::from_slice(line.as_bytes()).unwrap());
        assert_eq!(copy.import_evidence(parsed.collect()).await.unwrap(), vec![outcome; 200]);
        assert_eq!(export(&copy).await, lines);
    }
    assert_eq!(faults(&copy).await, [""; 0]);
}

async fn a_ledger_moves_in_and_out_with_nothing_lost(place: &Place) {
    let places = [Place::sqlite(), Place::sqlite()];
    let (first, middle, last) =
        (places[0].open().await, place.open().await, places[1].open().await);
    let records = opening::fill(&first).await;
    let clients: Vec<_> = (0..600).map(|n| Digest::sha256(n.to_string())).collect();
    let take = |ledger| {
        join_all(
            clients.iter().map(move |it| Ledger::take_allowance(ledger, *it, Millis(i64::MAX), 9)),
        )
    };
    take(&first).await;

    for outcome in [Imported::Added, Imported::Same] {
        assert_eq!(import(&middle, &first).await, vec![outcome.clone(); records.len()]);
        assert_eq!(import(&last, &middle).await, vec![outcome; records.len()]);
    }
    assert_eq!(all(last.scan(Filter::All)).await, records);
    assert_eq!(last.answer(records[0].key()).await, Ok(Some(answer())));
    assert!(take(&last).await.into_iter().all(|it| it.unwrap().unwrap().remaining == 7));
}

async fn a_second_import_catches_up_and_never_goes_back(place: &Place) {
    let file = Place::sqlite();
    let (old, new) = (file.open().await, place.open().await);
    let working = |label| with(claim(label), |it| it.private = Some("0".into()));
    let sold_there = put(&old, working("sold there")).await;
    let sold_here = put(&old, working("sold here")).await;
    let replayed =
        put_answered(&old, with(sale("replayed"), |it| it.private = Some("0".into()))).await;
    let dropped = put_answered(&old, working("dropped")).await;
    let refused = put(&old, working("refused")).await;
    import(&new, &old).await;

    let sold_there = put_answered(&old, sale("sold there").replacing(&sold_there)).await;
    let sold_here = put(&new, sale("sold here").replacing(&sold_here)).await;
    let replayed = put(&old, with(replayed, |it| it.private = Some("1".into()))).await;
    let mut dropped = dropped;
    old.commit(&mut [Change { record: &mut dropped, answer: AnswerChange::Delete }]).await.unwrap();
    put(&old, with(refused.clone(), |it| it.evidence.state = State::Unpaid)).await;

    use Imported::{Behind, Differs, Updated};
    let doubt_stays = Differs(refused.name(), Difference::Diverged);
    assert_eq!(import(&new, &old).await, [Updated, Behind, Updated, Updated, doubt_stays]);
    assert_eq!(new.answer(sold_there.key()).await, Ok(Some(answer())));
    assert_eq!(new.answer(dropped.key()).await, Ok(None));
    assert_eq!(
        all(new.scan(Filter::All)).await,
        [sold_there, sold_here, replayed, dropped, refused]
    );
}

async fn an_export_only_adds_to_what_is_known(place: &Place) {
    let ledger = place.open().await;
    let import = async |lines: &[Record]| {
        ledger.import_evidence(lines.iter().map(|it| it.evidence.clone()).collect()).await.unwrap()
    };
    use Imported::{Added, Behind, Differs, Same, Updated};
    assert_eq!(
        import(&[claim("a"), sale("a"), sale("a"), claim("a")]).await,
        [Added, Updated, Same, Behind]
    );

    let answered = |body| with(sale("a"), |it| it.evidence.response.as_mut().unwrap().body = body);
    let other_answer = Differs(sale("a").name(), Difference::Contradiction("response"));
    assert_eq!(import(&[answered(Body::Bytes(b"other".into()))]).await, [other_answer]);
    assert_eq!(import(&[answered(Body::Hash(Digest::sha256(answer().body)))]).await, [Same]);
    ledger.prune(Timestamp(u64::MAX), Pruning::ForReal).await.unwrap();
    assert_eq!(import(&[sale("a")]).await, [Updated]);
    assert_eq!(export(&ledger).await, [sale("a").evidence.to_line()]);

    let working = put(&ledger, with(claim("b"), |it| it.private = Some("0".into()))).await;
    assert_eq!(
        import(&[claim("b"), sale("b")]).await,
        [Same, Differs(working.name(), Difference::InUse)]
    );
    assert_eq!(stored(&ledger, &working).await, Some(working));
}

async fn what_cannot_be_copied_is_reported(place: &Place) {
    let file = Place::sqlite();
    let (old, new) = (file.open().await, place.open().await);
    let holder = put(&new, with(sale("here"), |it| it.hold = name("key"))).await;
    put(&old, sale("torn")).await;
    file.sql("UPDATE records SET evidence = ''");
    let rival = put_answered(&old, with(sale("there"), |it| it.hold = name("key"))).await;
    // Its evidence came first, in an export.
    let owed = put_answered(&old, with(claim("owed"), |it| it.due = Some(Millis(0)))).await;
    new.import_evidence(vec![owed.evidence.clone()]).await.unwrap();

    let outcomes = import(&new, &old).await;
    assert!(matches!(outcomes[0], Imported::Unusable(LedgerError::Damaged(_))));
    assert_eq!(
        outcomes[1..],
        [Imported::Differs(rival.name(), Difference::HoldTaken), Imported::Updated]
    );
    assert_eq!(new.answer(owed.key()).await, Ok(Some(answer())));
    assert_eq!(all(new.scan(Filter::All)).await, [holder, owed, with(rival, |it| it.hold = None)]);
}
