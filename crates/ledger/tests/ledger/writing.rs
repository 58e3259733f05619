//! Compare-and-set, holds, groups and answers.

use serde_json::json;
use x402_receipt::{Challenge, Envelope};

use super::*;

on_both!(
    every_part_of_a_record_comes_back,
    a_write_needs_the_revision_that_is_stored,
    a_record_that_was_made_again_is_not_the_old_one,
    no_update_is_lost_between_replicas,
    one_record_at_a_time_has_a_hold,
    replicas_that_race_in_opposite_orders_each_win_once,
    a_commit_is_all_or_nothing,
    a_conflict_spoils_no_other_write_of_its_group,
    an_answer_comes_back_byte_for_byte,
    evidence_is_stored_without_secrets,
    a_record_that_could_not_be_read_back_is_refused,
);

const CONFLICT: Result<(), LedgerError> = Err(LedgerError::Conflict);

async fn every_part_of_a_record_comes_back(place: &Place) {
    let record = with(sale("a"), |it| {
        let envelope = it.evidence.settlement.as_ref().unwrap().bound_receipt().unwrap();
        it.unsigned_receipt = Envelope::peek(envelope).unwrap().0.bound().cloned();
        (it.hold, it.intent, it.watcher) = (name("hold"), name("intent"), Some(Watcher(i64::MIN)));
        (it.due, it.purge_at) = (Some(Millis(1)), Some(Millis(i64::MAX)));
        it.private = Some(r#"{"key":"snø"}"#.into());
        it.evidence.reason = Some("nul \0, quote ' and $1 FOR UPDATE 😀".into());
    });
    let record = put(&place.open().await, record).await;
    let reopened = place.open().await;
    assert_eq!(stored(&reopened, &record).await, Some(record));
    assert_eq!(stored(&reopened, &sale("b")).await, None);
}

async fn a_write_needs_the_revision_that_is_stored(place: &Place) {
    let ledger = place.open().await;
    let mut record = put(&ledger, claim("a")).await;
    assert_eq!(ledger.put(&mut sale("a")).await, CONFLICT);

    let mut stale = record.clone();
    record.evidence.state = State::Unpaid;
    ledger.put(&mut record).await.unwrap();
    assert_eq!(ledger.put(&mut stale).await, CONFLICT);
    assert_eq!(ledger.withdraw(stale).await, CONFLICT);
    let replaced = put(&ledger, sale("a").replacing(&record)).await;
    assert_eq!(all(ledger.scan(Filter::All)).await, [replaced]);
}

async fn a_record_that_was_made_again_is_not_the_old_one(place: &Place) {
    let ledger = place.open().await;
    let mut old = put_answered(&ledger, claim("a")).await;
    ledger.withdraw(old.clone()).await.unwrap();
    assert_eq!(store(&ledger, &mut old, &answer()).await, CONFLICT);

    let new = put(&ledger, sale("a")).await;
    assert_eq!(ledger.put(&mut old).await, CONFLICT);
    assert_eq!(ledger.answer(new.key()).await, Ok(None));
    assert_eq!(stored(&ledger, &new).await, Some(new));
}

async fn no_update_is_lost_between_replicas(place: &Place) {
    let replicas = [place.open().await, place.open().await, place.open().await];
    let counter = put(&replicas[0], with(claim("a"), |it| it.due = Some(Millis(0)))).await;
    let count = async |ledger: &Ledger| loop {
        let mut record = stored(ledger, &counter).await.unwrap();
        record.due = record.due.map(|count| Millis(count.0 + 1));
        match ledger.put(&mut record).await {
            Err(LedgerError::Conflict) => {}
            written => break written.unwrap(),
        }
    };
    join_all(replicas.iter().cycle().take(24).map(count)).await;
    assert_eq!(stored(&replicas[1], &counter).await.unwrap().due, Some(Millis(24)));
}

async fn one_record_at_a_time_has_a_hold(place: &Place) {
    let ledger = place.open().await;
    let hold = |record| with(record, |it| it.hold = name("key"));
    let mut first = put(&ledger, hold(claim("a"))).await;
    assert_eq!(ledger.put(&mut hold(claim("b"))).await, CONFLICT);
    let mut second = hold(put(&ledger, claim("b")).await);
    assert_eq!(ledger.put(&mut second).await, CONFLICT);

    first.hold = None;
    let mut handover =
        [&mut first, &mut second].map(|record| Change { record, answer: AnswerChange::Keep });
    ledger.commit(&mut handover).await.unwrap();
    assert_eq!(ledger.holder(name("key").unwrap()).await, Ok(Some(second)));
}

async fn replicas_that_race_in_opposite_orders_each_win_once(place: &Place) {
    let replicas = [place.open().await, place.open().await];
    // Every payment is its own, and every hold is wanted by both replicas.
    let wanted = (0..40).flat_map(|n| [(0, n), (1, 39 - n)]);
    let mut records: Vec<_> = wanted
        .map(|(replica, n)| {
            (replica, with(claim(&format!("{replica} {n}")), |it| it.hold = name(&n.to_string())))
        })
        .collect();
    let outcomes =
        join_all(records.iter_mut().map(|(replica, record)| replicas[*replica].put(record))).await;
    let count = |wanted| outcomes.iter().filter(|outcome| **outcome == wanted).count();
    assert_eq!([count(Ok(())), count(CONFLICT)], [40, 40]);
    for ((_, record), outcome) in records.iter().zip(&outcomes) {
        assert_eq!(stored(&replicas[0], record).await.is_some(), outcome.is_ok());
    }
}

async fn a_commit_is_all_or_nothing(place: &Place) {
    let (ledger, answer) = (place.open().await, answer());
    put(&ledger, claim("taken")).await;
    let (mut fresh, mut taken) = (claim("fresh"), claim("taken"));
    let mut changes = [&mut fresh, &mut taken]
        .map(|record| Change { record, answer: AnswerChange::Store(&answer) });
    assert_eq!(ledger.commit(&mut changes).await, CONFLICT);
    assert!(fresh.is_new());
    assert_eq!(stored(&ledger, &fresh).await, None);
    assert_eq!(ledger.answer(taken.key()).await, Ok(None));
}

async fn a_conflict_spoils_no_other_write_of_its_group(place: &Place) {
    let (ledger, answer) = (place.open().await, answer());
    let loses = |n: &usize| n % 7 == 3;
    for n in (0..60).filter(loses) {
        put(&ledger, claim(&n.to_string())).await;
    }
    let mut records: Vec<_> = (0..60).map(|n| (n, sale(&n.to_string()))).collect();
    let writes = records.iter_mut().map(async |(n, record)| match *n % 2 {
        0 => store(&ledger, record, &answer).await,
        _ => ledger.put(record).await,
    });
    let outcomes = join_all(writes).await;
    for ((n, record), outcome) in records.iter().zip(outcomes) {
        assert_eq!(outcome, if loses(n) { CONFLICT } else { Ok(()) }, "{n}");
        assert_eq!(stored(&ledger, record).await.as_ref() == Some(record), !loses(n), "{n}");
        assert_eq!(
            ledger.answer(record.key()).await.unwrap().is_some(),
            !loses(n) && n % 2 == 0,
            "{n}"
        );
    }
}

async fn an_answer_comes_back_byte_for_byte(place: &Place) {
    let ledger = place.open().await;
    let mut record = claim("a");
    let largest = (0..=255).collect::<Vec<u8>>().repeat(x402_receipt::limits::BODY_BYTES / 256);
    let empty =
        StoredAnswer { status: StatusCode::NO_CONTENT, headers: HeaderMap::new(), body: "".into() };
    for answer in [answer(), StoredAnswer { body: largest.into(), ..answer() }, empty] {
        store(&ledger, &mut record, &answer).await.unwrap();
        ledger.put(&mut record).await.unwrap();
        assert!(ledger.answer(record.key()).await == Ok(Some(answer)));
    }
    ledger
        .commit(&mut [Change { record: &mut record, answer: AnswerChange::Delete }])
        .await
        .unwrap();
    assert_eq!(ledger.answer(record.key()).await, Ok(None));
}

async fn evidence_is_stored_without_secrets(place: &Place) {
    let ledger = place.open().await;
    let record = with(sale("a"), |it| {
        let token = json!({ "recovery": { "info": { "token": "secret token" } } });
        it.evidence.challenge =
            Challenge::from_json(json!({ "x402Version": 2, "accepts": [], "extensions": token }))
                .ok();
        it.evidence.payment.set_identifier("secret idempotency key");
        it.evidence.settlement.as_mut().unwrap().set_extension(
            "recovery",
            "token",
            "secret echo".into(),
        );
        it.private = Some(r#""secret state""#.into());
    });
    assert_eq!(record.evidence.to_line().matches("secret").count(), 3);
    let record = put(&ledger, record).await;
    let shown = format!("{:?} {:?}", export(&ledger).await, stored(&ledger, &record).await);
    assert!(shown.contains("bound-receipt") && !shown.contains("secret"), "{shown}");
}

async fn a_record_that_could_not_be_read_back_is_refused(place: &Place) {
    let ledger = place.open().await;
    let reason = "x".repeat(x402_receipt::limits::RECORD_BYTES);
    let mut record = with(claim("a"), |it| it.evidence.reason = Some(reason));
    assert_eq!(ledger.put(&mut record).await, Err(LedgerError::TooLarge));
    assert!(export(&ledger).await.is_empty());
}
