//! The input as UTF-8, with look-ahead and a count of lines.

use std::io::{self, Chain, Cursor, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

const READ_BYTES: usize = 64 << 10;

/// The input without its byte-order mark, and converted if that was UTF-16's.
pub type Decoded<R> = DecodeReaderBytes<Chain<Cursor<Vec<u8>>, R>, Vec<u8>>;

/// Buffered input. A failure to read looks like its end, until [`Self::take_error`] is asked.
pub struct Source<R> {
    reader: R,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    ended: bool,
    error: Option<io::Error>,
    line: u64,
    had_mark: bool,
}

impl<R: Read> Source<Decoded<R>> {
    pub fn decoding(mut reader: R) -> Self {
        let mut first = Vec::new();
        let error = reader.by_ref().take(3).read_to_end(&mut first).err();
        let had_mark =
            matches!(first[..], [0xef, 0xbb, 0xbf] | [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
        let text = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(Cursor::new(first).chain(reader));
        Self { had_mark, ended: error.is_some(), error, ..Self::new(text) }
    }
}

impl<R: Read> Source<R> {
    pub fn new(reader: R) -> Self {
        let buffer = Vec::new();
        Self {
            reader,
            buffer,
            start: 0,
            end: 0,
            ended: false,
            error: None,
            line: 1,
            had_mark: false,
        }
    }

    /// The line of the next byte.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// Whether a program that handles text wrote the input, as a byte-order mark shows.
    pub fn had_mark(&self) -> bool {
        self.had_mark
    }

    pub fn take_error(&mut self) -> Option<io::Error> {
        self.error.take()
    }

    /// What has been read and not consumed.
    pub fn buffered(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// At least `count` bytes, unless the input ends first.
    pub fn peek(&mut self, count: usize) -> &[u8] {
        while self.end - self.start < count && !self.ended {
            self.refill();
        }
        self.buffered()
    }

    /// The next line without its line feed, or its first `most_bytes`.
    pub fn peek_line(&mut self, most_bytes: usize) -> &[u8] {
        let mut searched = 0;
        let length = loop {
            let bytes = self.peek(searched + 1);
            let bytes = &bytes[..bytes.len().min(most_bytes)];
            match memchr::memchr(b'\n', &bytes[searched..]) {
                Some(at) => break searched + at,
                None if bytes.len() == searched || bytes.len() == most_bytes => break bytes.len(),
                None => searched = bytes.len(),
            }
        };
        &self.buffered()[..length]
    }

    pub fn consume(&mut self, count: usize) {
        self.line += memchr::memchr_iter(b'\n', &self.buffered()[..count]).count() as u64;
        self.start += count;
    }

    /// Consumes white space, and returns the byte after it.
    pub fn skip_space(&mut self) -> Option<u8> {
        loop {
            let bytes = self.peek(1);
            let space = bytes.len() - bytes.trim_ascii_start().len();
            if space == 0 {
                return bytes.first().copied();
            }
            self.consume(space);
        }
    }

    /// Consumes white space and then `bytes`, if they are next.
    pub fn eat(&mut self, bytes: &[u8]) -> bool {
        let is_next = self.skip_space() == bytes.first().copied()
            && self.peek(bytes.len()).starts_with(bytes);
        if is_next {
            self.consume(bytes.len());
        }
        is_next
    }

    /// Consumes the rest of the line, however long.
    pub fn skip_line(&mut self) {
        while let bytes @ [_, ..] = self.peek(1) {
            let (line_feed, length) = (memchr::memchr(b'\n', bytes), bytes.len());
            self.consume(line_feed.map_or(length, |at| at + 1));
            if line_feed.is_some() {
                return;
            }
        }
    }

    fn refill(&mut self) {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        if self.buffer.len() < self.end + READ_BYTES / 2 {
            self.buffer.resize(self.end + READ_BYTES, 0);
        }
        match self.reader.read(&mut self.buffer[self.end..]) {
            Ok(0) => self.ended = true,
            Ok(count) => self.end += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => (self.ended, self.error) = (true, Some(error)),
        }
    }
}
