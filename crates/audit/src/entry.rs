//! One record, verified and cut down to what the join needs.

use x402_receipt::{
    Account, Amount, Authorized, BoundReceipt, Chain, CheckName, Claims, Code, Digest, Evidence,
    HttpUrl, KeyId, Origin, PaymentId, Report, Request, Settlement, Side, State, Status, Timestamp,
    TransactionId, Verdict, Verifier, Version,
};

/// Half of a SHA-256 hash. Only equality matters, and there are millions of them.
pub(crate) type Fingerprint = [u8; 16];

/// What a record says, in the parts that are small and seldom repeat.
#[derive(Debug, Clone)]
pub(crate) struct Facts {
    pub side: Side,
    pub state: State,
    pub recorded_at: Timestamp,
    /// Absent if absence from the chain could prove nothing.
    pub valid_before: Option<Timestamp>,
    pub transaction: Option<TransactionId>,
    pub delivered: bool,
    /// The answer was a replay of an earlier sale, so this authorization should stay unspent.
    pub is_replay: bool,
    /// Only an unsigned mark says that it was a replay, which by itself excuses nothing.
    pub is_marked_replay: bool,
    pub is_remeasured: bool,
    /// The amount is only the most that may have been charged.
    pub is_cap: bool,
    /// The verdict on this payment's receipt, if it has one.
    pub receipt: Option<Verdict>,
    /// A bit for each [`CheckName`] that passed.
    pub passed: u16,
    /// Payer, payee and request.
    pub request: Fingerprint,
    /// Those and the `purchaseId`.
    pub purchase: Option<Fingerprint>,
    /// The operation and response that a soundly signed receipt gives for this payment.
    pub story: Option<Fingerprint>,
}

impl Facts {
    /// Whether the recorder acted as if this authorization had been paid.
    pub fn claims_payment(&self) -> bool {
        !self.is_replay && (self.state == State::Settled || self.delivered)
    }

    pub fn passed(&self, check: CheckName) -> bool {
        self.passed & 1 << check as u16 != 0
    }
}

/// Who signed a receipt, and what stands in the way of believing it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Signer {
    pub key: Option<KeyId>,
    pub origin: Option<Origin>,
    pub doubt: Option<Doubt>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Doubt {
    /// Nothing vouches for the key.
    Unvouched,
    /// The signature could not be checked, for this reason.
    Unchecked(String),
}

#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub id: PaymentId,
    pub token: Option<Account>,
    pub payer: Option<Account>,
    pub pay_to: Option<Account>,
    pub amount: Option<Amount>,
    pub resource: Option<String>,
    /// The checks that failed, in words.
    pub failure: Option<String>,
    pub signer: Option<Signer>,
    pub facts: Facts,
}

/// The record's entry, and for a replay also that of the earlier payment whose answer it holds.
pub(crate) fn entries(
    mut evidence: Evidence,
    verifier: &Verifier,
    chain: &dyn Chain,
    now: Timestamp,
) -> (Entry, Option<Entry>) {
    // Offers never fail a record, and checking them would double the work. Only a v1 payment
    // needs its challenge, to find its token.
    evidence.challenge.take_if(|_| evidence.payment.version() != Version::V1);
    let settlement = evidence.settlement.as_ref();
    // The chain spares the recovery of the payer's signature. It must not judge a stock receipt,
    // since findings on evidence are about offline checks.
    let report = match settlement.and_then(Settlement::bound_receipt) {
        Some(_) => verifier.verify_on(chain, &evidence, now),
        None => verifier.verify(&evidence, now),
    };
    let paid = report.authorized().cloned().unwrap_or_else(|| evidence.authorized());
    let id = paid.id();
    let claims = report.unverified_claims().filter(|_| report.check(CheckName::Signature).passed());
    let (own, other) = match claims.and_then(Claims::bound) {
        Some(receipt) if receipt.payment_id() == id => (Some(receipt), None),
        other => (None, other),
    };
    let is_marked = own.is_none() && settlement.is_some_and(Settlement::is_replay);
    let is_replay = is_marked && other.is_some();
    let failure = failure(&report);
    let has_receipt = report.check(CheckName::Signature).code != Code::NoReceipt;
    let verdict = match (&failure, report.verdict()) {
        (Some(_), _) => Verdict::Failed,
        (None, verdict) => verdict.min(Verdict::Unproven),
    };
    let charged = charged(&paid, own, settlement);
    let payer = paid.payer.map(Account::from).or_else(|| settlement?.payer().ok()?);
    let url = evidence.request.as_ref().map(|request| request.url.as_str());
    let request = evidence.request.as_ref().and_then(Request::hash);
    let request = request.or(own.or(other).map(|receipt| receipt.request_hash));
    let request = {
        let request = request.map(|hash| hash.0);
        let parties = [&payer, &paid.pay_to].map(|party| match party {
            Some(Account::Evm(address)) => address.as_slice(),
            Some(Account::Other(name)) => name.as_bytes(),
            None => &[],
        });
        let request = request.as_ref().map_or(url.unwrap_or_default().as_bytes(), |hash| hash);
        fingerprint(&[request, parties[0], parties[1]])
    };
    let receipt = claims.and_then(Claims::receipt);
    let passed = report.checks().filter(|(_, check)| check.passed());
    let facts = Facts {
        side: evidence.recorded_by,
        state: evidence.state,
        recorded_at: evidence.recorded_at,
        valid_before: paid.valid_before.filter(|_| !paid.asset_is_guess() || own.is_some()),
        transaction: (receipt.and_then(|receipt| receipt.transaction.clone()))
            .or_else(|| settlement?.transaction())
            .filter(|_| !is_replay),
        delivered: (evidence.response.as_ref())
            .is_some_and(|response| response.status.is_none_or(|it| (200..300).contains(&it))),
        is_replay,
        is_marked_replay: is_marked && !is_replay,
        is_remeasured: settlement.is_some_and(Settlement::is_remeasured),
        is_cap: charged.is_none(),
        receipt: (has_receipt && !is_replay).then_some(verdict),
        passed: passed.fold(0, |bits, (name, _)| bits | 1 << name as u16),
        request,
        purchase: evidence.purchase_id.map(|purchase| fingerprint(&[&purchase.0, &request])),
        story: own.filter(|_| report.check(CheckName::Signer).status != Status::Fail).map(story),
    };
    // A query may hold secrets, and would split one resource into many.
    let resource = url.or(claims.map(Claims::resource_url));
    let entry = Entry {
        id,
        token: paid.asset,
        payer,
        pay_to: paid.pay_to,
        amount: charged.or(paid.amount),
        resource: resource.and_then(|url| url.split(['?', '#']).next()).map(str::to_owned),
        failure,
        signer: signer(&report),
        facts,
    };
    let earlier = other.filter(|_| is_replay && entry.failure.is_none());
    let earlier = earlier.map(|receipt| replayed(&entry, receipt));
    (entry, earlier)
}

/// The payment that a replay's receipt names. The replay is that payment's delivery.
fn replayed(replay: &Entry, receipt: &BoundReceipt) -> Entry {
    Entry {
        id: receipt.payment_id(),
        token: Some(receipt.asset.clone()),
        pay_to: Some(receipt.pay_to.clone()),
        amount: Some(receipt.amount),
        facts: Facts {
            state: State::Settled,
            recorded_at: receipt.stock.issued_at,
            valid_before: None,
            transaction: receipt.stock.transaction.clone(),
            is_replay: false,
            is_cap: false,
            receipt: Some(Verdict::Unproven),
            passed: replay.facts.passed & !(1 << CheckName::Authorization as u16),
            story: Some(story(receipt)),
            ..replay.facts.clone()
        },
        ..replay.clone()
    }
}

/// What was charged, unless the payment is a cap and nothing says.
fn charged(
    paid: &Authorized,
    receipt: Option<&BoundReceipt>,
    settlement: Option<&Settlement>,
) -> Option<Amount> {
    if !paid.is_cap {
        return paid.amount;
    }
    receipt.map(|receipt| receipt.amount).or_else(|| settlement?.amount().ok()?)
}

fn failure(report: &Report) -> Option<String> {
    let failed = (report.checks())
        .filter(|(name, check)| check.status == Status::Fail && *name != CheckName::Settlement)
        .map(|(name, check)| format!("the {name} check fails ({}): {}", check.code, check.message));
    failed.reduce(|all, next| format!("{all}; and {next}"))
}

fn signer(report: &Report) -> Option<Signer> {
    let (signature, signer) = (report.check(CheckName::Signature), report.check(CheckName::Signer));
    let doubt = match (signature.status, signer.status) {
        _ if signature.code == Code::NoReceipt => return None,
        (Status::Fail, _) | (_, Status::Fail) => return None,
        (Status::Unproven, _) => Some(Doubt::Unchecked(signature.message.to_string())),
        (_, Status::Unproven) => Some(Doubt::Unvouched),
        (Status::Pass, Status::Pass) => None,
    };
    let origin =
        || Some(report.unverified_claims()?.resource_url().parse::<HttpUrl>().ok()?.origin());
    let origin = doubt.as_ref().and_then(|_| origin());
    Some(Signer { key: report.signer().cloned(), origin, doubt })
}

fn story(receipt: &BoundReceipt) -> Fingerprint {
    let BoundReceipt { response_hash, status, operation_id, .. } = receipt;
    fingerprint(&[&response_hash.digest.0, &status.to_be_bytes(), operation_id.as_str().as_bytes()])
}

fn fingerprint(parts: &[&[u8]]) -> Fingerprint {
    let hash = Digest::sha256_of_parts(parts).0;
    std::array::from_fn(|index| hash[index])
}
