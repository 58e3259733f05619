//! Whose ledgers are here.

use std::collections::{BTreeSet, HashSet};

use x402_receipt::{Account, Address, Side};
use x402_receipt_chain::Event;

use crate::Payment;
use crate::books::Rows;
use crate::payment::Joined;

/// The payees of the sellers' ledgers, and the payers of the buyers'.
#[derive(Debug)]
pub(crate) struct Parties {
    sellers: HashSet<Account>,
    buyers: HashSet<Account>,
}

impl Parties {
    /// Anyone can get a payment to any payee recorded as refused or unknown. So a seller's payees
    /// are those of its sales, unless its ledger has none.
    pub fn of(rows: &Rows) -> Self {
        let of = |side| rows.all.iter().filter(move |row| row.facts.side == side);
        let mut has_sales = vec![false; rows.ledgers.len()];
        for row in of(Side::Seller) {
            has_sales[row.ledger.0 as usize] |= row.facts.claims_payment();
        }
        let sales = of(Side::Seller)
            .filter(|row| row.facts.claims_payment() || !has_sales[row.ledger.0 as usize]);
        Self {
            sellers: sales.filter_map(|row| rows.accounts[row.pay_to].clone()).collect(),
            buyers: of(Side::Buyer).filter_map(|row| rows.accounts[row.payer].clone()).collect(),
        }
    }

    /// Adds the payees that a seller recorded and the chain shows being paid, and gives the new
    /// ones, if there are any.
    pub fn add_paid_sellers(
        &mut self,
        joined: &[Joined],
        rows: &Rows,
        events: &[Event],
    ) -> Option<Self> {
        let mut sellers = HashSet::new();
        for payment in joined.iter().map(|joined| Payment::new(joined, rows, events)) {
            let Some(payee) = payment.transfer().map(|moved| Account::from(moved.to)) else {
                continue;
            };
            let mut recorded = payment.rows_of(Side::Seller).map(|row| &rows.accounts[row.pay_to]);
            if recorded.any(|it| it.as_ref() == Some(&payee)) && self.sellers.insert(payee.clone())
            {
                sellers.insert(payee);
            }
        }
        (!sellers.is_empty()).then(|| Self { sellers, buyers: HashSet::new() })
    }

    pub fn has(&self, side: Side, account: &Account) -> bool {
        self.on(side).contains(account)
    }

    /// Whether money from `payer` to `payee` belongs in a ledger that is here.
    pub fn concern(&self, payer: Address, payee: Address) -> bool {
        self.has(Side::Buyer, &payer.into()) || self.has(Side::Seller, &payee.into())
    }

    pub fn addresses(&self, side: Side) -> BTreeSet<Address> {
        self.on(side).iter().filter_map(Account::evm).collect()
    }

    fn on(&self, side: Side) -> &HashSet<Account> {
        match side {
            Side::Seller => &self.sellers,
            Side::Buyer => &self.buyers,
        }
    }
}
