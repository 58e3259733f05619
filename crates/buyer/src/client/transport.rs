//! One HTTP exchange, bounded in time and size.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::header::CONTENT_ENCODING;
use http::{HeaderMap, StatusCode};
use tokio::time::Instant;
use x402_receipt::{Timestamp, coding, limits};
use x402_receipt_net::{BodyError, describe, read_body};

use crate::decision::Reply;
use crate::{Answer, Declined, Order};

#[derive(Debug, Clone)]
pub(super) struct Transport(reqwest::Client);

/// A response whose headers came.
pub(crate) struct Received {
    pub reply: Reply,
    pub answer: Answer,
    /// Why its body did not.
    pub cut: Option<BodyError>,
}

/// A request that got no response.
pub(super) struct Failure {
    pub never_left: bool,
    pub cause: String,
}

impl Transport {
    /// Whatever else `builder` says, a payment goes to one place, once.
    pub fn new(builder: reqwest::ClientBuilder) -> Result<Self, Declined> {
        let builder =
            builder.redirect(reqwest::redirect::Policy::none()).retry(reqwest::retry::never());
        builder.build().map(Self).map_err(|error| Declined::Unreachable(describe(&error)))
    }

    pub async fn send(
        &self,
        order: &Order,
        payment: Option<&HeaderMap>,
        most_bytes: usize,
        deadline: Deadline,
    ) -> Result<Received, Failure> {
        let mut request = reqwest::Request::new(order.method.clone(), order.target.clone());
        *request.headers_mut() = order.headers.clone();
        request.headers_mut().extend(payment.cloned().unwrap_or_default());
        // Some servers refuse a POST that states no length.
        if !(order.body.is_empty() && order.method.is_safe()) {
            request.headers_mut().insert(http::header::CONTENT_LENGTH, order.body.len().into());
            *request.body_mut() = Some(order.body.clone().into());
        }
        // A slow answer is never given up early: at most sellers that would waste the payment.
        *request.timeout_mut() = Some(deadline.left());
        let mut response = self.0.execute(request).await.map_err(|error| Failure {
            never_left: error.is_connect(),
            cause: describe(&error.without_url()),
        })?;
        let status = response.status();
        let most_bytes = body_limit(status, most_bytes);
        let body = read_body(&mut response, most_bytes).await;
        Ok(Received::new(status, std::mem::take(response.headers_mut()), body, most_bytes))
    }
}

/// A 402's body is a message, and only another's can be an answer.
pub(crate) fn body_limit(status: StatusCode, most_answer_bytes: usize) -> usize {
    if status == StatusCode::PAYMENT_REQUIRED { limits::MESSAGE_BYTES } else { most_answer_bytes }
}

impl Received {
    pub fn new(
        status: StatusCode,
        headers: HeaderMap,
        body: Result<Bytes, BodyError>,
        most_bytes: usize,
    ) -> Self {
        let (mut body, cut) = body.map_or_else(|cut| (Bytes::new(), Some(cut)), |it| (it, None));
        let codings = headers.get_all(CONTENT_ENCODING).iter();
        let codings: Vec<_> = codings.map(|it| String::from_utf8_lossy(it.as_bytes())).collect();
        let mut undecoded = None;
        match coding::decode(&codings.join(","), &body, most_bytes) {
            Ok(std::borrow::Cow::Owned(decoded)) => body = decoded.into(),
            Ok(std::borrow::Cow::Borrowed(_)) => {}
            Err(error) => undecoded = Some(error.to_string()),
        }
        let lines = headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
        let mut reply = Reply::read(status.as_u16(), lines, &body);
        reply.complete = cut.is_none();
        Self { reply, answer: Answer { status, headers, body, undecoded }, cut }
    }
}

/// When a fetch must end.
#[derive(Debug, Clone, Copy)]
pub(super) struct Deadline {
    started: Instant,
    allowed: Duration,
}

impl Deadline {
    pub fn after(allowed: Duration) -> Self {
        const LONGEST: Duration = Duration::from_hours(24 * 365);
        Self { started: Instant::now(), allowed: allowed.min(LONGEST) }
    }

    pub fn left(self) -> Duration {
        self.allowed.saturating_sub(self.started.elapsed())
    }

    /// Whether a payment sent after `pause` would have time for a reply. One that is cut off by
    /// our own clock turns a known outcome into an unknown one.
    pub fn allows_dispatch_after(self, pause: Duration) -> bool {
        self.left().saturating_sub(pause) > (self.allowed / 10).min(Duration::from_secs(2))
    }
}

pub(crate) fn now() -> Timestamp {
    SystemTime::now().into()
}
