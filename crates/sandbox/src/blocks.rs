//! Block numbers and their times.
//!
//! An empty block is sealed every second, and each transaction gets a block of its own at once.
//! Only the latter are stored, so moving the clock by a year costs nothing.

use x402_receipt::Timestamp;

/// How long the chain has run when a sandbox starts, so that a search by time has a past.
const HISTORY_SECONDS: u64 = 24 * 60 * 60;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Block {
    pub number: u64,
    pub time: Timestamp,
}

#[derive(Debug)]
pub(crate) struct Blocks {
    genesis: Block,
    /// The blocks that hold a transaction, in order.
    filled: Vec<Block>,
    now: Timestamp,
    finality_seconds: u64,
    finalized: u64,
}

impl Blocks {
    pub fn new(now: Timestamp) -> Self {
        let genesis = Block { number: 0, time: now.minus(HISTORY_SECONDS) };
        Self { genesis, filled: Vec::new(), now, finality_seconds: 0, finalized: 0 }
    }

    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// Seals the empty blocks up to `time`. The chain never goes back.
    pub fn run_until(&mut self, time: Timestamp) {
        self.now = self.now.max(time);
    }

    /// Seals a block for one transaction.
    pub fn seal(&mut self) -> Block {
        let block = Block { number: self.latest().saturating_add(1), time: self.now };
        self.filled.push(block);
        block
    }

    pub fn latest(&self) -> u64 {
        self.last_at(self.now)
    }

    pub fn finalized(&self) -> u64 {
        self.finalized.max(self.last_at(self.now.minus(self.finality_seconds)))
    }

    /// What is final stays final.
    pub fn set_finality(&mut self, seconds: u64) {
        self.finalized = self.finalized();
        self.finality_seconds = seconds;
    }

    pub fn get(&self, number: u64) -> Option<Block> {
        let base = self.last_filled(|block| block.number <= number);
        (number <= self.latest())
            .then(|| Block { number, time: base.time.plus(number - base.number) })
    }

    fn last_at(&self, time: Timestamp) -> u64 {
        let base = self.last_filled(|block| block.time <= time);
        base.number.saturating_add(time.0.saturating_sub(base.time.0))
    }

    fn last_filled(&self, early_enough: impl Fn(&Block) -> bool) -> Block {
        let count = self.filled.partition_point(early_enough);
        self.filled[..count].last().copied().unwrap_or(self.genesis)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sealed_block_never_changes_and_times_never_fall() {
        let mut blocks = Blocks::new(Timestamp(5));
        let mut seen = Vec::new();
        for (time, transactions) in [(5, 2), (6, 0), (9, 1), (9, 3), (7, 1), (20, 0)] {
            blocks.run_until(Timestamp(time));
            for _ in 0..transactions {
                let sealed = blocks.seal();
                assert_eq!(blocks.get(blocks.latest()), Some(sealed));
            }
            let all: Vec<_> = (0..).map_while(|number| blocks.get(number)).collect();
            assert!(all.starts_with(&seen) && all.is_sorted_by_key(|block| block.time));
            assert_eq!(all.last().unwrap().time, blocks.now());
            seen = all;
        }
    }
}
