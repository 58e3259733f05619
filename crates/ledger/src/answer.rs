//! An HTTP answer that a gate keeps so that it can be given again.

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};

use crate::backend::{Cell, Cells};
use crate::{Ledger, LedgerError, RecordKey};

/// A handler's answer, byte for byte. It is never exported.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoredAnswer {
    /// Its status.
    pub status: StatusCode,
    /// Its headers.
    pub headers: HeaderMap,
    /// Its body, in its content encoding.
    pub body: Bytes,
}

impl StoredAnswer {
    /// The headers are stored as `name:value` lines; neither part can hold a line end.
    pub(crate) fn cells(&self) -> [Cell; 3] {
        let lines = self
            .headers
            .iter()
            .flat_map(|(name, value)| [name.as_str().as_bytes(), b":", value.as_bytes(), b"\n"]);
        let headers = Bytes::from(lines.collect::<Vec<&[u8]>>().concat());
        [i64::from(self.status.as_u16()).into(), headers.into(), self.body.clone().into()]
    }

    pub(crate) fn from_cells(cells: &mut Cells) -> Option<Self> {
        let status = StatusCode::from_u16(cells.integer()?.try_into().ok()?).ok()?;
        let header = |line: &[u8]| {
            let mut parts = line.splitn(2, |byte| *byte == b':');
            Some((
                HeaderName::from_bytes(parts.next()?).ok()?,
                HeaderValue::from_bytes(parts.next()?).ok()?,
            ))
        };
        let lines = cells.blob()?;
        let headers = lines
            .split(|byte| *byte == b'\n')
            .filter(|line| !line.is_empty())
            .map(header)
            .collect::<Option<_>>()?;
        Some(Self { status, headers, body: cells.blob()? })
    }
}

impl Ledger {
    /// The answer stored with a record, unless there is none or it has been purged.
    pub async fn answer(&self, key: RecordKey) -> Result<Option<StoredAnswer>, LedgerError> {
        const SQL: &str = "SELECT status, headers, body FROM answers WHERE record = (SELECT id FROM records WHERE key = $1)";
        let cells = self.query(SQL, vec![key.into()]).await?.pop();
        cells
            .map(|mut cells| {
                StoredAnswer::from_cells(&mut cells)
                    .ok_or(LedgerError::damaged("a stored answer is unreadable"))
            })
            .transpose()
    }
}
