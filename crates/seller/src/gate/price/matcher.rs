//! Finding the most specific of many patterns for a path.

use std::collections::HashSet;

use matchit::Router;

use super::PriceError;
use super::pattern::WILDCARD;

/// `matchit` refuses a wildcard beside a parameter, so a wildcard is kept as its folder and looked
/// up by the path's first segments.
#[derive(Debug, Clone, Default)]
pub(super) struct Matcher {
    whole: Router<Entry>,
    folders: Router<Entry>,
    deepest_folder: usize,
    inserted: HashSet<String>,
}

/// Entries order by specificity: at the first segment in which two patterns differ, text beats a
/// parameter, which beats a wildcard.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry {
    segments: Vec<Segment>,
    pub route: usize,
}

impl Entry {
    pub fn is_as_specific_as(&self, other: &Self) -> bool {
        self.segments >= other.segments
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Segment {
    Wildcard,
    End,
    Parameter,
    Text,
}

impl Matcher {
    /// Adds a pattern's path, unless that path is there already.
    pub fn insert(&mut self, path: &str, route: usize) -> Result<(), PriceError> {
        if !self.inserted.insert(path.to_owned()) {
            return Ok(());
        }
        let (router, fixed, last) = match path.strip_suffix(WILDCARD) {
            Some(folder) => (&mut self.folders, folder, Segment::Wildcard),
            None => (&mut self.whole, path, Segment::End),
        };
        let kind = |segment: &str| {
            if segment.starts_with('{') { Segment::Parameter } else { Segment::Text }
        };
        let segments: Vec<_> = fixed.split('/').skip(1).map(kind).chain([last]).collect();
        if last == Segment::Wildcard {
            self.deepest_folder = self.deepest_folder.max(segments.len());
        }
        let key = if fixed.is_empty() { "/" } else { fixed };
        router
            .insert(key, Entry { segments, route })
            .map_err(|error| PriceError::BadPattern(error.to_string()))
    }

    /// The pattern of `path`. A wildcard may match nothing, as it does in some routers.
    pub fn find(&self, path: &str) -> Option<&Entry> {
        let ends = path
            .match_indices('/')
            .map(|(at, _)| at.max(1))
            .chain([path.len()])
            .take(self.deepest_folder);
        let in_folders = ends.filter_map(|end| self.folders.at(path.get(..end)?).ok());
        in_folders.chain(self.whole.at(path).ok()).map(|found| found.value).max()
    }
}
