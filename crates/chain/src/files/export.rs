//! The token transfers that Etherscan, its siblings and Blockscout export as CSV.

use std::collections::HashMap;
use std::io::Read;

use csv::{ByteRecord, ReaderBuilder, Terminator, Trim};
use x402_receipt::text::Quoted;
use x402_receipt::{Account, Address, Amount, Finality};

use super::cells::{self, Mark, Readings};
use super::{FileError, FileOptions, NamedToken, known};
use crate::{Action, Collector, Event, Transfer};

/// Where each thing is in a row.
struct Columns {
    headings: ByteRecord,
    transaction: usize,
    from: usize,
    to: usize,
    amount: usize,
    /// Blockscout writes atomic units; the others write whole tokens.
    is_atomic: bool,
    token: Option<usize>,
    label: Option<usize>,
    block: Option<usize>,
    times: [Option<usize>; 2],
    status: Option<usize>,
}

impl Columns {
    fn of(headings: &ByteRecord) -> Option<Self> {
        let simplify = |heading: &[u8]| -> Vec<u8> {
            heading
                .iter()
                .filter(|it| it.is_ascii_alphabetic())
                .map(u8::to_ascii_lowercase)
                .collect()
        };
        let names: Vec<_> = headings.iter().map(simplify).collect();
        let find = |any: &[&str]| {
            any.iter().find_map(|wanted| names.iter().position(|name| name == wanted.as_bytes()))
        };
        let atomic = find(&["tokenstransferred"]);
        Some(Self {
            transaction: find(&["txhash", "transactionhash"])?,
            from: find(&["from", "fromaddress"])?,
            to: find(&["to", "toaddress"])?,
            amount: atomic.or(find(&["tokenvalue", "quantity", "amount", "value"]))?,
            is_atomic: atomic.is_some(),
            token: find(&["contractaddress", "tokencontractaddress"]),
            label: find(&["tokensymbol", "token"]),
            block: find(&["blockno", "blocknumber"]),
            times: [find(&["unixtimestamp"]), find(&["datetimeutc", "datetime"])],
            status: find(&["status"]),
            headings: headings.clone(),
        })
    }

    fn is_cut_in_amount(&self, row: &ByteRecord) -> bool {
        row.len() == self.amount + 1
            && !row[self.amount].is_empty()
            && self.headings.iter().skip(row.len()).any(|heading| !heading.is_empty())
    }

    fn error(&self, line: u64, column: usize, problem: String) -> FileError {
        let column = Quoted(&String::from_utf8_lossy(&self.headings[column])).to_string();
        FileError::Cell { line, column, problem }
    }
}

/// How a file separates its cells and its lines.
#[derive(Debug, Clone, Copy)]
pub(super) struct Layout {
    separator: u8,
    line_end: u8,
}

impl Layout {
    /// The layout under which the start of a file holds a header.
    pub fn of(head: &[u8]) -> Option<Self> {
        let line_end = if head.contains(&b'\n') { b'\n' } else { b'\r' };
        let mut layouts = b",;\t|".iter().map(|separator| Self { separator: *separator, line_end });
        layouts.find(|it| {
            it.rows(head).map_while(Result::ok).any(|(_, row)| Columns::of(&row).is_some())
        })
    }

    /// Each row with its line. The position that `csv` gives a row is before any blank lines
    /// above it and within a CRLF, so lines are counted from the row's end.
    fn rows(self, text: impl Read) -> impl Iterator<Item = csv::Result<(u64, ByteRecord)>> {
        let mut format = ReaderBuilder::new();
        format.delimiter(self.separator).terminator(Terminator::Any(self.line_end));
        format.has_headers(false).flexible(true).trim(Trim::All);
        let mut rows = format.from_reader(text.chain(&b"\n"[..])).into_byte_records();
        std::iter::from_fn(move || {
            let (row, end) = (rows.next()?, rows.reader().position());
            Some(row.map(|row| ((end.line() - 1).max(end.record()), row)))
        })
    }
}

/// A row whose amount waits for the whole file to show its decimal mark.
struct Row {
    line: u64,
    event: Event,
    to: Address,
    amount: Readings,
    decimals: u8,
}

pub(super) fn read(
    text: impl Read,
    layout: Layout,
    options: FileOptions<'_>,
    collector: &mut Collector,
) -> Result<(), FileError> {
    let mut records = layout.rows(text);
    let columns = records.find_map(|row| row.map(|(_, row)| Columns::of(&row)).transpose());
    let columns = columns.ok_or(FileError::UnknownFormat)??;
    let mut listed = Vec::new();
    let mut records = records.peekable();
    while let Some(record) = records.next() {
        let (line, record) = record?;
        if records.peek().is_none() && columns.is_cut_in_amount(&record) {
            let problem =
                "the file ends in this cell, which may have lost digits; download it again";
            return Err(columns.error(line, columns.amount, problem.into()));
        }
        // Exports that were joined repeat their header.
        if record.iter().any(|cell| !cell.is_empty()) && record != columns.headings {
            listed.extend(read_row(line, &record, &columns, options, collector)?);
        }
    }

    // Explorers write commas between cells and points in amounts. Another separator means a
    // spreadsheet, whose locale only the amounts themselves can show.
    let as_downloaded = (layout.separator == b',').then_some(Mark::Point);
    let mark = listed.iter().find_map(|row| row.amount.shows()).or(as_downloaded);
    let mut seen = HashMap::<_, u32>::new();
    for Row { line, mut event, to, amount, decimals } in listed {
        let unclear = || columns.error(line, columns.amount, amount.why_unclear(decimals));
        let moved = Transfer { to, amount: amount.under(mark).ok_or_else(unclear)? };
        let equal_rows =
            seen.entry((event.transaction, event.token, event.payer, moved)).or_default();
        (event.action, event.index) = (Action::Listed(moved), *equal_rows);
        *equal_rows += 1;
        collector.add(event);
    }
    Ok(())
}

/// `None` for a row that moved nothing in a token that can be read.
fn read_row(
    line: u64,
    record: &ByteRecord,
    columns: &Columns,
    options: FileOptions<'_>,
    collector: &mut Collector,
) -> Result<Option<Row>, FileError> {
    let cell = |column| String::from_utf8_lossy(record.get(column).unwrap_or_default());
    let not = |column, what: &str| {
        columns.error(line, column, format!("{} is not {what}", Quoted(&cell(column))))
    };
    let address = |column| {
        let account = cell(column).trim().parse::<Account>().ok();
        account.and_then(|account| account.evm()).ok_or_else(|| not(column, "an address"))
    };
    let transaction = (cell(columns.transaction).trim().parse())
        .map_err(|_| not(columns.transaction, "a transaction hash"))?;
    // An amount with an unquoted comma would otherwise shift every later cell.
    if record.iter().skip(columns.headings.len()).any(|cell| !cell.is_empty()) {
        let problem = "the row has more cells than the header; put quotes around its amounts";
        return Err(columns.error(line, columns.amount, problem.into()));
    }
    if let Some(column) = columns.status {
        let status = cell(column).to_ascii_lowercase();
        if ["error", "fail", "revert", "pending"].iter().any(|word| status.contains(word)) {
            return Ok(None);
        }
    }
    let token = match (columns.token, options.tokens) {
        (Some(column), _) => address(column)?,
        (None, [only]) if columns.label.is_none_or(|it| may_be(only, &cell(it))) => only.address,
        (None, [_]) => return Ok(None),
        (None, _) => return Err(FileError::TokenNotNamed),
    };
    // A wallet's export is full of tokens that nobody asked for.
    let Some(decimals) = columns.is_atomic.then_some(0).or(options.decimals_of(token)) else {
        collector.pass_over(token);
        return Ok(None);
    };
    let amount = Readings::of(cell(columns.amount).trim(), decimals)
        .map_err(|problem| columns.error(line, columns.amount, problem))?;
    let to = address(columns.to)?;
    let event = Event {
        chain_id: options.chain_of(token),
        token,
        payer: address(columns.from)?,
        action: Action::Listed(Transfer { to, amount: Amount::ZERO }),
        transaction,
        block: columns
            .block
            .and_then(|column| cell(column).trim_end_matches(".0").parse().ok())
            .unwrap_or(0),
        index: 0,
        time: columns.times.into_iter().flatten().find_map(|column| cells::time(&cell(column))),
        finality: Finality::Unstated,
        fork: 0,
    };
    Ok(Some(Row { line, event, to, amount, decimals }))
}

/// Whether a label such as `USD Coin(USDC)` may stand for `token`.
fn may_be(token: &NamedToken, label: &str) -> bool {
    let ticker = label.rsplit('(').next().unwrap_or(label).trim_end_matches(')').trim();
    known(token.address).is_none_or(|known| {
        [known.symbol, known.name, ""].iter().any(|name| name.eq_ignore_ascii_case(ticker))
    })
}
