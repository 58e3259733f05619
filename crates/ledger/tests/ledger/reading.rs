//! Look-ups and paging.

use x402_receipt::{Envelope, Timestamp};

use super::*;

on_both!(
    records_are_found_by_each_name,
    related_records_are_found_by_payment_hold_and_intent,
    due_records_come_longest_due_first,
    filters_and_the_backlog_agree,
    pages_are_bounded_and_miss_nothing_while_others_write,
);

async fn records_are_found_by_each_name(place: &Place) {
    let (ledger, deal) = (place.open().await, Deal::new("a"));
    let sold = put(&ledger, sale("a")).await;
    let bought = put(&ledger, Record::new(deal.unreceipted())).await;
    let batched = Deal { transaction: deal.transaction.clone(), ..Deal::new("b") };
    let batched = put(&ledger, Record::new(batched.unreceipted())).await;
    let found = async |text: String| {
        let mut keys = Vec::new();
        for name in Name::readings(&text) {
            keys.extend(ledger.find(&name).await.unwrap().iter().map(Record::key));
        }
        keys
    };
    let decimal = x402_receipt::U256::from_be_bytes(deal.nonce.0);
    assert_eq!(found(sold.operation_id().unwrap().to_string()).await, [sold.key()]);
    assert_eq!(found(deal.nonce.to_string()).await, [sold.key(), bought.key()]);
    assert_eq!(found(decimal.to_string()).await, [sold.key(), bought.key()]);
    assert_eq!(
        found(deal.transaction.to_string()).await,
        [sold.key(), bought.key(), batched.key()]
    );
    assert_eq!(found(Deal::new("c").nonce.to_string()).await, []);
}

async fn related_records_are_found_by_payment_hold_and_intent(place: &Place) {
    let (ledger, me) = (place.open().await, Watcher(7));
    let intending = |label, watcher, due| {
        with(claim(label), |it| {
            (it.intent, it.watcher, it.due) = (name("intent"), watcher, Some(Millis(due)))
        })
    };
    let own = put(&ledger, claim("own")).await;
    let holder = put(&ledger, with(claim("holder"), |it| it.hold = name("key"))).await;
    let unwatched = put(&ledger, intending("unwatched", None, i64::MAX)).await;
    let elsewhere = put(&ledger, intending("elsewhere", Some(Watcher(8)), i64::MAX)).await;
    let lapsed = put(&ledger, intending("lapsed", Some(me), 0)).await;
    let watched = put(&ledger, intending("watched", Some(me), i64::MAX)).await;
    put(&ledger, claim("unrelated")).await;

    let intent = name("intent").unwrap();
    assert_eq!(ledger.newest(intent, 2).await.unwrap(), [watched.key(), lapsed.key()]);
    let by_key = Related { key: own.key(), hold: None, intent: None };
    assert_eq!(ledger.related(by_key).await.unwrap(), std::slice::from_ref(&own));
    let by_all = Related { hold: name("key"), intent: Some((intent, me)), ..by_key };
    assert_eq!(ledger.related(by_all).await.unwrap(), [own, holder, unwatched, elsewhere, lapsed]);
}

async fn due_records_come_longest_due_first(place: &Place) {
    let ledger = place.open().await;
    for (label, due) in
        [("a", Some(30)), ("b", Some(10)), ("c", None), ("d", Some(31)), ("e", Some(20))]
    {
        put(&ledger, with(claim(label), |it| it.due = due.map(Millis))).await;
    }
    let due = async |time, most| {
        let records = ledger.due(Millis(time), most).await?;
        Ok::<Vec<_>, LedgerError>(records.iter().map(|record| record.due.unwrap().0).collect())
    };
    assert_eq!([due(30, 9).await, due(30, 2).await], [Ok(vec![10, 20, 30]), Ok(vec![10, 20])]);

    place.sql("UPDATE records SET evidence = '{' WHERE due = 10");
    assert_eq!(due(30, 9).await, Ok(vec![20, 30]));
    assert!(matches!(due(10, 9).await, Err(LedgerError::Damaged(_))));
}

async fn filters_and_the_backlog_agree(place: &Place) {
    let ledger = place.open().await;
    assert_eq!(
        ledger.backlog().await,
        Ok(Backlog { unknown: 0, oldest_unknown: None, unsigned: 0 })
    );
    let newer = put(&ledger, claim("newer")).await;
    let older =
        put(&ledger, with(claim("older"), |it| it.evidence.recorded_at = Timestamp(5))).await;
    let holding = put(&ledger, with(sale("holding"), |it| it.hold = name("key"))).await;
    let owed = with(sale("owed"), |it| {
        let envelope = it.evidence.settlement.as_ref().unwrap().bound_receipt().unwrap();
        it.unsigned_receipt = Envelope::peek(envelope).unwrap().0.bound().cloned();
    });
    let owed = put(&ledger, owed).await;

    assert_eq!(all(ledger.scan(Filter::Unknown)).await, [newer, older]);
    assert_eq!(all(ledger.scan(Filter::Holding)).await, [holding]);
    assert_eq!(all(ledger.scan(Filter::Unsigned)).await, [owed]);
    let backlog = Backlog { unknown: 2, oldest_unknown: Some(Timestamp(5)), unsigned: 1 };
    assert_eq!(ledger.backlog().await, Ok(backlog));
}

async fn pages_are_bounded_and_miss_nothing_while_others_write(place: &Place) {
    let (ledger, other) = (place.open().await, place.open().await);
    let reason = |n: usize| if n < 5 { "x".repeat(1 << 20) } else { String::new() };
    let mut records: Vec<_> = (0..1100)
        .map(|n| with(claim(&n.to_string()), |it| it.evidence.reason = Some(reason(n))))
        .collect();
    let mut changes: Vec<_> =
        records.iter_mut().map(|record| Change { record, answer: AnswerChange::Keep }).collect();
    ledger.commit(&mut changes).await.unwrap();

    let (mut pages, mut keys, mut lengths) = (ledger.scan(Filter::All), Vec::new(), Vec::new());
    while let Some(page) = pages.next().await.unwrap() {
        keys.extend(page.iter().map(Record::key));
        lengths.push(page.len());
        other.put(&mut records[0]).await.unwrap();
        other.put(&mut records[1099]).await.unwrap();
    }
    assert!(keys.into_iter().eq(records.iter().map(Record::key)));
    assert_eq!(lengths, [2, 2, 1024, 72]);
}
