//! The things that a token does, in one shape for every source.

use x402_receipt::{
    Address, Amount, AuthorizationMethod, Digest, Finality, Nonce, PaymentId, Timestamp,
};

/// Something that a token did with a payer's money or nonces.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// The chain, unless a file does not say and the token is not a known one.
    pub chain_id: Option<u64>,
    /// The token's contract.
    pub token: Address,
    /// Whose money or nonce it was.
    pub payer: Address,
    /// What happened.
    pub action: Action,
    /// The transaction that did it.
    pub transaction: Digest,
    /// The number of its block; zero if an export does not say.
    pub block: u64,
    /// Its log index. In an export, its place among the equal rows of its transaction.
    pub index: u32,
    /// The time of its block, if the source gives it.
    pub time: Option<Timestamp>,
    /// How sure it is.
    pub finality: Finality,
    /// A part of the block's hash, which tells apart two blocks of one height.
    pub(crate) fork: u64,
}

/// Money that moved from the payer of an [`Event`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Transfer {
    /// Who got it.
    pub to: Address,
    /// How much.
    pub amount: Amount,
}

/// What an [`Event`] did.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Action {
    /// An authorization was used, and this is its own transfer.
    Paid(Nonce, Transfer),
    /// An authorization was used, and the source lacks its transfer.
    Used(Nonce),
    /// An authorization was cancelled.
    Cancelled(Nonce),
    /// A transfer that follows no use of an authorization: a plain one, or one through Permit2.
    Transferred(Transfer),
    /// A row of an explorer's export, which does not show whether an authorization was used.
    Listed(Transfer),
}

impl Event {
    /// The nonce that it used or cancelled.
    pub fn nonce(&self) -> Option<Nonce> {
        match self.action {
            Action::Paid(nonce, _) | Action::Used(nonce) | Action::Cancelled(nonce) => Some(nonce),
            Action::Transferred(_) | Action::Listed(_) => None,
        }
    }

    /// The money that it moved.
    pub fn transfer(&self) -> Option<Transfer> {
        match self.action {
            Action::Paid(_, moved) | Action::Transferred(moved) | Action::Listed(moved) => {
                Some(moved)
            }
            Action::Used(_) | Action::Cancelled(_) => None,
        }
    }

    /// Whether it is, or may be, an event of this token on this chain.
    pub fn is_of(&self, chain_id: u64, token: Address) -> bool {
        self.token == token && self.chain_id.is_none_or(|stated| stated == chain_id)
    }

    /// Whether it shows no nonce, and so may be this payment for all that its kind, token and
    /// payer say. A log that follows no `AuthorizationUsed` is never an EIP-3009 payment.
    pub fn could_be(&self, id: &PaymentId) -> bool {
        let kind_fits = matches!(
            (self.action, id.method),
            (Action::Listed(_), _) | (Action::Transferred(_), AuthorizationMethod::Permit2)
        );
        let token = id.network.chain_id().zip(id.asset);
        kind_fits
            && id.payer == Some(self.payer)
            && token.is_some_and(|(chain_id, token)| self.is_of(chain_id, token))
    }

    /// Takes in `next` if it adds nothing but this use's own transfer, and says whether it did.
    pub(crate) fn absorb(&mut self, next: &Self) -> bool {
        let source = |it: &Self| (it.transaction, it.fork, it.chain_id, it.token, it.payer);
        if source(self) != source(next) {
            return false;
        }
        match (next.index.checked_sub(self.index), self.action, next.action) {
            (Some(0), this, that) if this == that => {}
            (Some(0), Action::Paid(nonce, _), Action::Used(same)) if nonce == same => {}
            (Some(1), Action::Paid(_, moved), Action::Transferred(same)) if moved == same => {}
            (Some(0), Action::Used(nonce), Action::Paid(same, moved)) if nonce == same => {
                self.action = Action::Paid(nonce, moved);
            }
            (Some(1), Action::Used(nonce), Action::Transferred(moved)) => {
                self.action = Action::Paid(nonce, moved);
            }
            _ => return false,
        }
        self.time = self.time.or(next.time);
        true
    }
}
