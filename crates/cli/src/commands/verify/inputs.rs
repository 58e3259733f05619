//! The records of the files and folders that a command is given, one after another.

use std::fmt;
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Error, anyhow};
use walkdir::WalkDir;
use x402_receipt::text::printable;
use x402_receipt_capture::{Cause, FORMS, Found, Place, Record, Records, Unreadable};

use crate::files;

/// A file in a folder that has one of these endings, and is not what it says, is damaged.
const OUR_EXTENSIONS: [&str; 5] = ["json", "jsonl", "ndjson", "har", "jws"];

/// The name of an input, safe to print.
#[derive(Debug, Clone)]
pub struct FileName(Arc<str>);

impl FileName {
    pub fn new(path: &Path) -> Self {
        Self(if path == "-" {
            "standard input".into()
        } else {
            printable(&path.to_string_lossy()).into()
        })
    }

    /// A place in it, as editors take one.
    pub fn at(&self, place: Place) -> String {
        match place {
            Place::Line(line) => format!("{self}:{line}"),
            Place::Entry(_) => format!("{self} {place}"),
        }
    }

    fn fault(&self, Unreadable { place, cause }: Unreadable) -> Fault {
        let is_unknown_form = cause.is_unknown_form();
        let error = match (place, &cause) {
            (_, Cause::Binary(_) | Cause::Io(_)) => anyhow!("{self}: {cause}"),
            (Place::Line(first), Cause::UnknownText { last_line }) if *last_line > first => {
                anyhow!("{self}, {place} to line {last_line}: {cause}")
            }
            _ => anyhow!("{self}, {place}: {cause}"),
        };
        Fault { error, is_unknown_form }
    }
}

impl fmt::Display for FileName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Something that could not be read.
pub struct Fault {
    pub error: Error,
    /// Whether the list of the forms that we read would help.
    pub is_unknown_form: bool,
}

impl Fault {
    pub fn into_error(self) -> Error {
        if self.is_unknown_form { anyhow!("{:#}\n{}", self.error, forms()) } else { self.error }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { error, is_unknown_form: false }
    }
}

pub fn forms() -> String {
    FORMS.iter().fold("The forms that are read:".to_owned(), |list, form| list + "\n- " + form)
}

/// One piece of work.
pub enum Item {
    Record(FileName, Record),

    Fault(Fault),
    /// A file in a folder that holds nothing of x402.
    Skipped(FileName),
}

impl Item {
    pub fn size(&self) -> usize {
        match self {
            Self::Record(_, record) => record.size(),
            Self::Fault(_) | Self::Skipped(_) => 0,
        }
    }

    /// Its purchase, or `None` if it was skipped.
    pub fn parse(self) -> Result<Option<(FileName, Found)>, Fault> {
        match self {
            Self::Record(file, record) => match record.parse() {
                Ok(found) => Ok(Some((file, found))),
                Err(fault) => Err(file.fault(fault)),
            },

            Self::Fault(fault) => Err(fault),
            Self::Skipped(_) => Ok(None),
        }
    }
}

pub struct Inputs {
    paths: Box<dyn Iterator<Item = Result<Named, Error>>>,
    open: Option<(FileName, Records<Box<dyn Read + Send>>)>,

    has_many_files: bool,
}

struct Named {
    path: PathBuf,
    is_in_folder: bool,
}

impl Inputs {
    pub fn new(paths: &[PathBuf]) -> Self {
        let has_many_files = paths.len() > 1 || paths.iter().any(|path| path.is_dir());
        let paths = Box::new(Vec::from(paths).into_iter().flat_map(files_at));
        Self { paths, open: None, has_many_files }
    }

    /// The records of a text that was given in place of a file.
    pub fn of_text(text: &str) -> Self {
        let reader: Box<dyn Read + Send> = Box::new(Cursor::new(text.to_owned()));
        let open = Some((FileName("argument".into()), x402_receipt_capture::read(reader)));
        Self { open, ..Self::new(&[]) }
    }

    pub fn has_many_files(&self) -> bool {
        self.has_many_files
    }

    /// Whether the next item may have to be waited for.
    pub fn is_drained(&self) -> bool {
        self.open.as_ref().is_none_or(|(_, records)| records.is_drained())
    }

    /// Opens a file and returns its first item. One with no purchase is never passed in silence.
    fn first_of(&mut self, Named { path, is_in_folder }: Named) -> Result<Item, Error> {
        let file = FileName::new(&path);
        if is_in_folder && is_something_else(&path)? {
            return Ok(Item::Skipped(file));
        }
        let mut records = x402_receipt_capture::read(files::open(&path)?);
        let Some(first) = records.next() else {
            let error = anyhow!("{file} holds no x402 payment, receipt or offer");
            return Ok(Item::Fault(Fault { error, is_unknown_form: true }));
        };
        self.open = Some((file.clone(), records));
        Ok(Item::Record(file, first))
    }
}

/// Whether a file is one of the bodies, keys and notes that lie beside evidence in a folder.
fn is_something_else(path: &Path) -> Result<bool, Error> {
    let extension = path.extension().unwrap_or_default();
    let is_named_as_ours = OUR_EXTENSIONS.iter().any(|ours| extension.eq_ignore_ascii_case(ours));
    let mut records = x402_receipt_capture::read(files::open(path)?).peekable();
    if records.peek().is_none() {
        return Ok(!is_named_as_ours || path.metadata()?.len() > 0);
    }
    let is_foreign = |cause: Cause| {
        matches!(cause, Cause::UnknownJson) || (cause.is_unknown_form() && !is_named_as_ours)
    };
    Ok(records.all(|record| record.parse().is_err_and(|fault| is_foreign(fault.cause))))
}

impl Iterator for Inputs {
    type Item = Item;

    fn next(&mut self) -> Option<Item> {
        if let Some((file, records)) = &mut self.open
            && let Some(record) = records.next()
        {
            return Some(Item::Record(file.clone(), record));
        }
        self.open = None;
        let first = self.paths.next()?.and_then(|named| self.first_of(named));
        Some(first.unwrap_or_else(|error| Item::Fault(error.into())))
    }
}

/// The path itself, or the files under it in the order of their names, without hidden ones.
fn files_at(path: PathBuf) -> Box<dyn Iterator<Item = Result<Named, Error>>> {
    if path == Path::new("-") || !path.is_dir() {
        return Box::new(std::iter::once(Ok(Named { path, is_in_folder: false })));
    }
    let is_shown = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    Box::new(entries.filter_entry(is_shown).filter_map(|entry| {
        match entry {
            Ok(entry) => entry
                .file_type()
                .is_file()
                .then(|| Ok(Named { path: entry.into_path(), is_in_folder: true })),
            Err(error) => Some(Err(anyhow!("{error}"))),
        }
    }))
}
