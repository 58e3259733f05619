//! Writing the answer and the evidence.

use std::io::{self, IsTerminal as _, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use x402_receipt::text::printable;
use x402_receipt::{Evidence, limits};
use x402_receipt_buyer::Answer;
use x402_receipt_ledger::Location;

use super::Args;
use crate::files;
use crate::precious::ensure_replaceable;

/// Finds out, before anything is paid, that the outputs can be written and would destroy nothing.
pub fn check_destinations(args: &Args, ledger: &Location) -> Result<()> {
    let ledger = if let Location::File(path) = ledger { Some(path.clone()) } else { None };
    let wallet = [&args.wallet.file, &args.wallet.password_file].map(Clone::clone);
    let precious = wallet.into_iter().chain([ledger, args.trust.file.path().ok()]).flatten();
    let mut taken: Vec<_> = precious.filter_map(|path| real_place(&path).ok()).collect();
    ensure!(args.evidence.as_ref().is_none_or(|path| path != "-"), "--evidence needs a file");
    for path in answer_file(args).into_iter().chain(args.evidence.as_deref()) {
        let cannot_write = || format!("cannot write {}", path.display());
        ensure!(!path.is_dir(), "{}: it is a folder", cannot_write());
        if path.exists() && !path.is_file() {
            continue;
        }
        let place = real_place(path).with_context(cannot_write)?;
        ensure!(!taken.contains(&place), "{}: this run uses it for something else", cannot_write());
        ensure_replaceable(path).with_context(cannot_write)?;
        tempfile::tempfile_in(place.parent().unwrap_or(&place)).with_context(cannot_write)?;
        taken.push(place);
    }
    Ok(())
}

/// Where a file is or would be, through any links.
fn real_place(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|_| {
        let path = std::path::absolute(path)?;
        let folder = path.parent().unwrap_or(&path).canonicalize()?;
        Ok(folder.join(path.file_name().unwrap_or_default()))
    })
}

fn answer_file(args: &Args) -> Option<&Path> {
    args.output.as_deref().filter(|path| *path != "-")
}

pub fn write_answer(args: &Args, answer: &Answer) -> Result<()> {
    let mut head = Vec::new();
    if args.include {
        write!(head, "HTTP/1.1 {}\r\n", answer.status)?;
        for (name, value) in &answer.headers {
            head.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
        }
        head.extend(b"\r\n");
    }
    let parts = [&head[..], &answer.body];
    let as_it_is = |out: &mut dyn Write| parts.iter().try_for_each(|part| out.write_all(part));
    if let Some(path) = answer_file(args) {
        return files::replace(path, |file| Ok(as_it_is(file)?));
    }
    let mut stdout = io::stdout().lock();
    let written = if stdout.is_terminal() {
        parts.iter().try_for_each(|part| stdout.write_all(for_terminal(part).as_bytes()))
    } else {
        as_it_is(&mut stdout)
    };
    written.and_then(|()| stdout.flush()).context("cannot write the answer")
}

/// A seller's bytes as lines that cannot drive a terminal.
fn for_terminal(bytes: &[u8]) -> String {
    let line = |line: &str| line.split('\t').map(printable).collect::<Vec<_>>().join("\t") + "\n";
    String::from_utf8_lossy(bytes).lines().map(line).collect()
}

pub fn write_evidence(args: &Args, evidence: &Evidence) -> Result<()> {
    let Some(path) = &args.evidence else { return Ok(()) };
    // With a large answer, that file may be the only whole record of its purchase.
    ensure!(
        evidence.response.is_some() || !holds_an_answer(path),
        "{} is the evidence of an answer, and was left as it is",
        path.display()
    );
    files::replace(path, |file| Ok(writeln!(file, "{}", evidence.to_line())?))
}

fn holds_an_answer(path: &Path) -> bool {
    let held =
        || Evidence::from_slice(&files::read_bytes(path, limits::RECORD_BYTES + 1).ok()?).ok();
    path.is_file() && held().is_some_and(|evidence| evidence.response.is_some())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_terminal_gets_lines_and_tabs_but_no_other_control() {
        assert_eq!(super::for_terminal(b"a\tb\r\n\x1b[2J\xff"), "a\tb\n\\u{1b}[2J\u{fffd}\n");
    }
}
