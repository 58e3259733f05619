//! Honest purchases, made from fixed keys, for tests to start from and then spoil.
//!
//! ```
//! use x402_receipt::testing::{self, Deal};
//! use x402_receipt::{Algorithm, Trust, Verdict, Verifier};
//!
//! let seller = testing::key(Algorithm::EdDsa, "seller");
//! let evidence = Deal::new("first").evidence(&seller);
//! let verifier = Verifier::new(Trust::pinning([seller.id().clone()]));
//! assert_eq!(verifier.verify(&evidence, testing::THEN).verdict(), Verdict::Verified);
//! ```

#![expect(clippy::expect_used, reason = "a fixture that cannot be built should stop its test")]

use std::sync::Arc;

use serde_json::json;

use crate::{
    Address, Algorithm, Amount, Body, BoundReceipt, Checked, Digest, Eip3009, Evidence, Network,
    Nonce, Payment, Request, Response, ResponseHash, Sale, Settlement, Side, SigningKey, State,
    Terms, Timestamp, Token, TransactionId,
};

/// When a [`Deal`] happens unless it says otherwise.
pub const THEN: Timestamp = Timestamp(1_790_000_000);

/// The key that `label` always gives. Anyone can derive it, so it must never hold money.
pub fn key(algorithm: Algorithm, label: &str) -> SigningKey {
    SigningKey::from_bytes(algorithm, &Digest::sha256(label).0)
        .expect("a hash is within the curve's range")
}

/// The address of the EIP-712 [`key`] of `label`.
pub fn address(label: &str) -> Address {
    key(Algorithm::Eip712, label).id().address().expect("an EIP-712 key has an address")
}

/// USDC on Base.
pub fn usdc() -> &'static Token {
    Token::usdc(&Network::BASE).expect("Base has USDC")
}

/// One honest x402 v2 purchase by EIP-3009. Change its members before asking for its parts.
#[derive(Debug, Clone)]
pub struct Deal {
    /// The payer's wallet: by default the [`key`] of `"buyer"`.
    pub buyer: Arc<SigningKey>,
    /// What is paid: by default 0.001 USDC on Base to the [`address`] of `"payee"`.
    pub terms: Terms,
    /// The authorization's nonce.
    pub nonce: Nonce,
    /// When it is signed. It stays valid for five minutes.
    pub at: Timestamp,
    /// Where it settles.
    pub transaction: TransactionId,
    /// What is asked.
    pub request: Request,
    /// What is answered, with status 200.
    pub answer: Vec<u8>,
}

impl Deal {
    /// A purchase whose nonce and transaction come from `label`.
    pub fn new(label: &str) -> Self {
        thread_local!(static PARTIES: (Arc<SigningKey>, Address) = (key(Algorithm::Eip712, "buyer").into(), address("payee")));
        let (buyer, payee) = PARTIES.with(Clone::clone);
        Self {
            buyer,
            terms: Terms::exact(usdc(), Amount::from(1000), payee),
            nonce: Nonce(Digest::sha256(format!("nonce {label}")).0),
            at: THEN,
            transaction: TransactionId::Evm(Digest::sha256(format!("transaction {label}"))),
            request: Request {
                method: "POST".into(),
                url: "https://api.example.com/report?city=oslo".into(),
                body: Body::Bytes(br#"{"days":3}"#.into()),
            },
            answer: r#"{"forecast":"snø","celsius":-4}"#.into(),
        }
    }

    /// The payer.
    pub fn payer(&self) -> Address {
        self.buyer.id().address().expect("the buyer has an EIP-712 key")
    }

    /// The signed payment.
    pub fn payment(&self) -> Payment {
        let Terms { network, asset, pay_to, amount, domain, .. } = &self.terms;
        let on_evm = "the terms are for an EIP-3009 token";
        let transfer = Eip3009::new(
            self.payer(),
            pay_to.evm().expect(on_evm),
            *amount,
            self.at.plus(300),
            self.nonce,
        );
        let digest = transfer.digest(
            network.chain_id().expect(on_evm),
            asset.evm().expect(on_evm),
            domain.as_ref().expect(on_evm),
        );
        let payload =
            transfer.to_payload(&self.buyer.sign_message(&digest.0).expect("a local key signs"));
        Payment::from_json(
            json!({ "x402Version": 2, "accepted": self.terms.to_json(), "payload": payload }),
        )
        .expect("it is a payment")
    }

    /// The buyer's evidence, settled and delivered, before any receipt is added.
    pub fn unreceipted(&self) -> Evidence {
        let mut evidence = Evidence::new(Side::Buyer, self.at, self.payment());
        evidence.state = State::Settled;
        evidence.request = Some(self.request.clone());
        evidence.settlement =
            Some(Settlement::success(&self.terms.network, &self.payer().into(), &self.transaction));
        evidence.response =
            Some(Response { status: Some(200), body: Body::Bytes(self.answer.clone()) });
        evidence
    }

    /// The buyer's evidence, with a bound receipt from `seller`.
    pub fn evidence(&self, seller: &SigningKey) -> Evidence {
        self.evidence_claiming(seller, |_| {})
    }

    /// The same, but the seller signs the receipt as `alter` leaves it.
    pub fn evidence_claiming(
        &self,
        seller: &SigningKey,
        alter: impl FnOnce(&mut BoundReceipt),
    ) -> Evidence {
        let mut evidence = self.unreceipted();
        let settlement = evidence.settlement.as_mut().expect("it is settled");
        let mut receipt = BoundReceipt::for_sale(Sale {
            payment: &evidence.payment,
            checked: Checked::Terms(&self.terms),
            settlement,
            url: &self.request.url.parse().expect("the request has a URL"),
            request_hash: self.request.hash().expect("the request has a body"),
            status: 200,
            response_hash: ResponseHash::raw(&self.answer),
            operation_id: hex::encode(&Digest::sha256(self.nonce.0).0[..16])
                .parse()
                .expect("hex is an operation id"),
            issued_at: self.at.plus(2),
        })
        .expect("an honest sale gets a receipt");
        alter(&mut receipt);
        settlement.set_bound_receipt(seller.issue(receipt).expect("a local key signs"));
        evidence
    }
}
