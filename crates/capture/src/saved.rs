//! A body as a tool saved it, which may not be as it was sent.

use x402_receipt::{Body, coding, limits};

use crate::Loss;

/// The ways to read a saved body, the likeliest first, and any sign that none is right.
#[derive(Default)]
pub struct Saved {
    readings: Vec<Vec<u8>>,
    doubt: Option<Loss>,
}

impl Saved {
    pub fn exact(bytes: impl Into<Vec<u8>>) -> Self {
        Self { readings: vec![bytes.into()], doubt: None }
    }

    /// No bytes, which are right only if the body was empty.
    pub fn absent() -> Self {
        Self::exact([]).doubting(Some(Loss::NotSaved))
    }

    pub fn lost(loss: Loss) -> Self {
        Self { readings: Vec::new(), doubt: Some(loss) }
    }

    pub fn doubting(self, loss: Option<Loss>) -> Self {
        Self { doubt: self.doubt.or(loss), ..self }
    }

    /// Doubts it if it is shorter than the capture states, and has the `least_bytes` that the tool
    /// keeps of a body that it cuts. No loss makes a body longer.
    pub fn perhaps_cut(self, stated: Option<u64>, least_bytes: usize) -> Self {
        let saved = self.likeliest().len();
        let more = stated.filter(|stated| *stated > saved as u64 && saved >= least_bytes);
        self.doubting(more.map(|stated| Loss::OtherSize { stated, saved }))
    }

    pub fn or_else_read(mut self, bytes: Option<impl Into<Vec<u8>>>) -> Self {
        self.readings.extend(bytes.map(Into::into));
        self
    }

    /// Adds the readings that undo what a shell does to text: a last newline, and CRLF.
    pub fn or_as_before_a_shell(mut self) -> Self {
        let text = self.likeliest();
        let unix = std::str::from_utf8(text).ok().filter(|text| text.contains("\r\n"));
        let unix = unix.map(|text| text.replace("\r\n", "\n").into_bytes());
        let trimmed = |text: &[u8]| {
            text.strip_suffix(b"\r\n").or_else(|| text.strip_suffix(b"\n")).map(<[u8]>::to_vec)
        };
        let more = [trimmed(text), unix.as_deref().and_then(trimmed), unix];
        self.readings.extend(more.into_iter().flatten());
        self
    }

    /// Removes a `Content-Encoding`, which most tools have done already, keeping the header.
    pub fn decoded(mut self, content_encoding: Option<&str>) -> Self {
        let Some(coding) = content_encoding else { return self };
        let is_text = std::str::from_utf8(self.likeliest()).is_ok();
        match coding::decode(coding, self.likeliest(), limits::BODY_BYTES) {
            // Brotli has no signature, so plain text can happen to decode.
            Ok(plain) if is_text => self.readings.push(plain.into_owned()),
            Ok(plain) => self.readings.insert(0, plain.into_owned()),
            Err(_) if is_text => {}
            Err(_) => self.doubt = self.doubt.or(Some(Loss::Damaged)),
        }
        self
    }

    pub fn likeliest(&self) -> &[u8] {
        self.readings.first().map_or(&[], Vec::as_slice)
    }

    /// The reading that `is_signed` accepts. Failing that, the likeliest if nothing casts doubt on
    /// it: a hash that differs is then the verifier's to report. `is_signed` gives `None` where
    /// the receipt says nothing of the body.
    pub fn choose(mut self, is_signed: impl Fn(&[u8]) -> Option<bool>) -> (Body, Option<Loss>) {
        // It was not cut but edited, which fails with a cause that the verifier names.
        if matches!(self.doubt, Some(Loss::OtherSize { .. }))
            && with_line_ends(self.likeliest()).any(|bytes| is_signed(&bytes) == Some(true))
        {
            self.doubt = None;
        }
        let has_choice = self.doubt.is_some() || self.readings.len() > 1;
        let signed =
            self.readings.iter().position(|bytes| has_choice && is_signed(bytes) == Some(true));
        match signed.or((self.doubt.is_none() && !self.readings.is_empty()).then_some(0)) {
            Some(at) => (Body::Bytes(self.readings.swap_remove(at)), None),
            None => (Body::Missing, self.doubt.filter(|_| is_signed(&[]).is_some())),
        }
    }
}

/// What `saved` was if it has lost a last newline, or the CR of each line end.
fn with_line_ends(saved: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let dos = std::str::from_utf8(saved).ok().map(|text| text.replace('\n', "\r\n").into_bytes());
    [&b"\n"[..], b"\r\n"].into_iter().map(move |end| [saved, end].concat()).chain(dos)
}
