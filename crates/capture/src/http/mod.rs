//! HTTP as it was saved from the wire, or as curl prints it.

mod head;
mod raw;
mod verbose;

use head::{Head, Start};

use crate::exchange::{Asked, Exchange, Headers};
use crate::pairing::Pairing;
use crate::saved::Saved;
use crate::{Cause, Loss, Place};

#[derive(Clone, Copy)]
pub enum Form {
    /// Heads and bodies, as from `curl -i` or `-D`, or a proxy's raw view.
    Raw,
    /// Heads behind `>` and `<`, as from `curl -v`.
    Verbose,
}

impl Form {
    /// The form of the first head in `window`, unless JSON records come before it.
    pub fn of(window: &[u8]) -> Option<Self> {
        let mut lines =
            window.split(|byte| *byte == b'\n').take_while(|line| !line.starts_with(b"{\""));
        lines.find_map(|line| match verbose::marked(line) {
            Some((b'<' | b'>', text)) if Start::is_at(text) => Some(Self::Verbose),
            _ => raw::head_in(line).map(|_| Self::Raw),
        })
    }

    /// Reads a capture that starts on `first_line`. If `is_text`, a shell or an editor wrote it.
    pub fn read(self, bytes: &[u8], first_line: u64, is_text: bool, out: &mut Pairing) {
        let mut conversation = Conversation { request: None, is_text, out };
        match self {
            Self::Raw => raw::read(bytes, first_line, &mut conversation),
            Self::Verbose => verbose::read(bytes, first_line, &mut conversation),
        }
        conversation.answer(None);
    }
}

struct Message {
    line: u64,
    head: Head,
    /// `None` if the capture has no place for a body.
    body: Option<Saved>,
    /// Whether the capture shows that the connection was TLS.
    is_secure: bool,
}

/// Pairs each response with the request before it.
struct Conversation<'a> {
    request: Option<Message>,
    is_text: bool,
    out: &'a mut Pairing,
}

impl Conversation<'_> {
    fn add(&mut self, message: Message) {
        match message.head.start {
            Start::Request { .. } => {
                self.answer(None);
                self.request = Some(message);
            }
            Start::Response { status: ..200 } => {}
            Start::Response { .. } => self.answer(Some(message)),
        }
    }

    fn add_fault(&mut self, line: u64, cause: Cause) {
        self.answer(None);
        self.out.add_fault(cause.at(Place::Line(line)));
    }

    fn answer(&mut self, response: Option<Message>) {
        let request = self.request.take();
        let Some(first) = request.as_ref().or(response.as_ref()) else { return };
        let mut exchange = Exchange::new(Place::Line(first.line));
        let none = Headers::default();
        let [sent, received] = [&request, &response]
            .map(|message| message.as_ref().map_or(&none, |message| &message.head.headers));
        for cause in exchange.read_headers(sent, received) {
            self.out.add_fault(cause.at(exchange.place));
        }
        exchange.asked = request.and_then(|request| self.asked(request));
        if let Some(Message {
            head: Head { start: Start::Response { status }, headers },
            body,
            ..
        }) = response
        {
            exchange.status = Some(status);
            exchange.answer = body
                .map_or_else(Saved::absent, |body| self.as_written(body))
                .decoded(headers.content_encoding());
        }
        self.out.add(exchange);
    }

    fn asked(&self, Message { head, body, is_secure, .. }: Message) -> Option<Asked> {
        let Start::Request { method, target } = head.start else { return None };
        let is_whole_url = !target.starts_with('/');
        let url = if is_whole_url {
            target
        } else {
            format!(
                "{}://{}{target}",
                if is_secure { "https" } else { "http" },
                head.headers.get("host")?
            )
        };
        let body =
            body.map_or_else(|| head.headers.unsaved_body(&method), |body| self.as_written(body));
        Some(Asked { method, url, scheme_is_guess: !is_whole_url && !is_secure, body })
    }

    fn as_written(&self, body: Saved) -> Saved {
        if self.is_text {
            body.doubting(Some(Loss::Converted)).or_as_before_a_shell()
        } else {
            body
        }
    }
}
