//! HTTP as it was saved from the wire, or as curl prints it.

mod head;
mod raw;
mod verbose;

use std::io::Read;

use head::{Head, Start};

use crate::exchange::{Asked, Exchange, Headers};
use crate::pairing::Pairing;
use crate::record::starts_as_encoded_json;
use crate::saved::Saved;
use crate::source::Source;
use crate::{Loss, Place};

/// A reader's place in saved HTTP.
pub struct Http {
    form: Form,
    conversation: Conversation,
}

enum Form {
    /// Heads and bodies, as from `curl -i` or `-D`, or a proxy's raw view.
    Raw,
    /// Heads behind `>` and `<`, as from `curl -v`.
    Verbose(verbose::Log),
}

impl Http {
    /// A reader for the first head in `window`, unless records of another form come before it.
    /// If `is_text`, a shell or an editor wrote the capture.
    pub fn of(window: &[u8], is_text: bool) -> Option<Self> {
        let is_record = |line: &[u8]| line.starts_with(b"{\"") || starts_as_encoded_json(line);
        let mut lines =
            window.split_inclusive(|byte| *byte == b'\n').take_while(|line| !is_record(line));
        let form = lines.find_map(|line| match verbose::marked(line) {
            Some((b'<' | b'>', text)) if Start::is_at(text) => {
                Some(Form::Verbose(Default::default()))
            }
            _ => raw::head_in(line).map(|_| Form::Raw),
        })?;
        Some(Self { form, conversation: Conversation { request: None, is_text } })
    }

    /// Reads one message, and returns whether there may be another.
    pub fn advance(&mut self, source: &mut Source<impl Read>, out: &mut Pairing) -> bool {
        let next = match &mut self.form {
            Form::Raw => raw::next(source),
            Form::Verbose(log) => log.next(source),
        };
        let has_more = next.is_some();
        match next {
            Some(Ok(message)) => self.conversation.add(message, out),
            Some(Err(fault)) => {
                self.conversation.answer(None, out);
                out.add_fault(fault);
            }
            None => self.conversation.answer(None, out),
        }
        has_more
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
struct Conversation {
    request: Option<Message>,
    is_text: bool,
}

impl Conversation {
    fn add(&mut self, message: Message, out: &mut Pairing) {
        match message.head.start {
            Start::Request { .. } => {
                self.answer(None, out);
                self.request = Some(message);
            }
            Start::Response { status: ..200 } => {}
            Start::Response { .. } => self.answer(Some(message), out),
        }
    }

    fn answer(&mut self, response: Option<Message>, out: &mut Pairing) {
        let request = self.request.take();
        let Some(first) = request.as_ref().or(response.as_ref()) else { return };
        let mut exchange = Exchange::new(Place::Line(first.line));
        let none = Headers::default();
        let [sent, received] = [&request, &response]
            .map(|message| message.as_ref().map_or(&none, |message| &message.head.headers));
        for cause in exchange.read_headers(sent, received) {
            out.add_fault(cause.at(exchange.place));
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
        out.add(exchange);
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
