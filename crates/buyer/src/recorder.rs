//! Keeping and checking what another client buys through `reqwest-middleware`.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::{Bytes, BytesMut};
use http::header::CONTENT_TYPE;
use http::{Extensions, StatusCode};
use http_body::Frame;
use reqwest::ResponseBuilderExt as _;
use reqwest_middleware::{Error, Middleware, Next};
use x402_receipt::{
    Body, Challenge, Digest, Evidence, HttpUrl, Payment, Report, Request, Side, Verifier, header,
    limits,
};
use x402_receipt_ledger::{Ledger, LedgerError};
use x402_receipt_net::BodyError;

use crate::Config;
use crate::client::entry::{Entry, kept};
use crate::client::outcome::{duplicate_key, verify};
use crate::client::transport::{Received, body_limit, now};
use crate::decision::{Decision, Event};

/// Records each payment before it is sent, and verifies what comes back.
///
/// Add it after the middleware that pays, so that it sees both the 402 and the payment. It does
/// not change how that pays: a client that signs again for each retry can still pay twice, which
/// [`Recorded::decision`] helps its caller to avoid.
///
/// ```no_run
/// use x402_receipt::{Trust, Verifier};
/// use x402_receipt_buyer::{Recorded, Recorder};
/// use x402_receipt_ledger::Ledger;
///
/// # async fn buy(x402_client: impl reqwest_middleware::Middleware) -> Result<(), Box<dyn std::error::Error>> {
/// let client = reqwest_middleware::ClientBuilder::new(x402_receipt_net::client().build()?)
///     .with(x402_client)
///     .with(Recorder::new(Ledger::open("bought.db").await?, Verifier::new(Trust::default())))
///     .build();
///
/// let response = client.get("https://api.example.com/report").send().await?;
/// if let Some(recorded) = Recorded::of(&response) {
///     println!("{}: {}", recorded.evidence.state, recorded.report.verdict());
/// }
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct Recorder {
    ledger: Ledger,
    verifier: Arc<Verifier>,
    kept_body_bytes: usize,
}

/// What the [`Recorder`] made of a payment and its response.
#[derive(Debug)]
#[non_exhaustive]
pub struct Recorded {
    /// What happened to the money, and what may be done next.
    pub decision: Decision,
    /// The purchase, with no retry secret.
    pub evidence: Evidence,
    /// What the verifier made of it.
    pub report: Report,
    /// Why the response is not in the ledger, where the payment then stays unknown.
    pub unrecorded: Option<LedgerError>,
}

impl Recorded {
    /// What was recorded for `response`, if its request carried a payment.
    pub fn of(response: &reqwest::Response) -> Option<&Self> {
        response.extensions().get::<Arc<Self>>().map(Arc::as_ref)
    }
}

/// The challenge that an earlier request of the same call got.
#[derive(Clone)]
struct Asked(Challenge);

#[async_trait::async_trait]
impl Middleware for Recorder {
    async fn handle(
        &self,
        request: reqwest::Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> Result<reqwest::Response, Error> {
        let names = [header::PAYMENT, header::PAYMENT_V1];
        let Some(payment) = names.into_iter().find_map(|name| request.headers().get(name)) else {
            let response = next.run(request, extensions).await?;
            if response.status() != StatusCode::PAYMENT_REQUIRED {
                return Ok(response);
            }
            let (response, received) = look_into(response).await?;
            if let Some(Ok(challenge)) = received.reply.challenge {
                extensions.insert(Asked(challenge));
            }
            return Ok(response);
        };

        let payment = Payment::from_header(payment).map_err(Error::middleware)?;
        let mut entry = Entry::new(self.evidence(&request, payment, extensions.get()));
        entry.update(&self.ledger, Entry::dispatch).await.1.map_err(Error::middleware)?;
        match next.run(request, extensions).await {
            Ok(response) => self.record(entry, response).await,
            Err(error) => {
                // A failure to connect may come after a redirect, so it does not show that nothing left.
                let _ = entry.update(&self.ledger, |entry| entry.observe(Event::Lost)).await;
                Err(error)
            }
        }
    }
}

impl Recorder {
    /// A recorder that writes to `ledger`. If that cannot be written, no payment is sent.
    pub fn new(ledger: Ledger, verifier: impl Into<Arc<Verifier>>) -> Self {
        Self { ledger, verifier: verifier.into(), kept_body_bytes: Config::KEPT_BODY_BYTES }
    }

    /// Sets the largest body that the ledger keeps. Of a larger one it keeps the hash.
    #[must_use]
    pub fn keeping_bodies_up_to(self, kept_body_bytes: usize) -> Self {
        Self { kept_body_bytes, ..self }
    }

    fn evidence(
        &self,
        request: &reqwest::Request,
        payment: Payment,
        asked: Option<&Asked>,
    ) -> Evidence {
        let in_header = header::IDEMPOTENCY_KEYS.iter().find_map(|it| request.headers().get(*it));
        let in_payment = payment.identifier().and_then(|id| id.as_str()).map(Digest::sha256);
        let body = request.body().map_or(Some(&[][..]), reqwest::Body::as_bytes);
        let mut evidence = Evidence::new(Side::Buyer, now(), payment);
        evidence.purchase_id = in_payment.or(in_header.map(Digest::sha256));
        evidence.challenge = asked.map(|Asked(challenge)| challenge.clone());
        evidence.request = request.url().as_str().parse().ok().map(|url: HttpUrl| Request {
            method: request.method().to_string(),
            url: url.to_string(),
            body: body.map_or(Body::Missing, |body| kept(body, self.kept_body_bytes)),
        });
        evidence
    }

    async fn record(
        &self,
        mut entry: Entry,
        response: reqwest::Response,
    ) -> Result<reqwest::Response, Error> {
        let (mut response, received) = look_into(response).await?;
        let receive = |entry: &mut Entry| entry.receive(&received, self.kept_body_bytes);
        let (decision, written) = entry.update(&self.ledger, receive).await;
        let mut evidence = entry.record.evidence;
        if received.reply.delivers() {
            evidence.response = Some(received.answer.to_response());
        }
        let duplicate_key = duplicate_key(&received.reply);
        let report = verify(&self.verifier, &evidence, duplicate_key.as_ref(), None);
        let recorded = Recorded { decision, evidence, report, unrecorded: written.err() };
        response.extensions_mut().insert(Arc::new(recorded));
        Ok(response)
    }
}

/// Reads what it can of a response, and gives back one that reads as if nobody had.
async fn look_into(
    mut response: reqwest::Response,
) -> Result<(reqwest::Response, Received), Error> {
    let (status, headers) = (response.status(), response.headers().clone());
    let most_bytes = body_limit(status, limits::BODY_BYTES);
    let is_stream =
        headers.get(CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"text/event-stream"));
    let (mut head, mut broken, mut ended) = (BytesMut::new(), None, false);
    while !(is_stream || ended || broken.is_some()) && head.len() <= most_bytes {
        match response.chunk().await {
            Ok(Some(chunk)) => head.extend_from_slice(&chunk),
            Ok(None) => ended = true,
            Err(error) => broken = Some(error),
        }
    }
    let head = head.freeze();
    let body = match &broken {
        Some(error) => Err(BodyError::Broken(error.to_string())),
        None if ended => Ok(head.clone()),
        None => Ok(Bytes::new()),
    };
    let mut received = Received::new(status, headers, body, most_bytes);
    if !ended {
        received.answer.undecoded = Some("the body was passed on unread".into());
    }

    let url = http::Response::builder().url(response.url().clone()).body(());
    let (mut parts, rest) = http::Response::<reqwest::Body>::from(response).into_parts();
    parts.extensions.extend(url.map_err(Error::middleware)?.into_parts().0.extensions);
    let body =
        if ended { head.into() } else { reqwest::Body::wrap(Rejoined { head, broken, rest }) };
    Ok((http::Response::from_parts(parts, body).into(), received))
}

/// A body of which the head has been read, and after it perhaps an error.
struct Rejoined {
    head: Bytes,
    broken: Option<reqwest::Error>,
    rest: reqwest::Body,
}

impl http_body::Body for Rejoined {
    type Data = Bytes;
    type Error = reqwest::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, reqwest::Error>>> {
        if !self.head.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.head)))));
        }
        match self.broken.take() {
            Some(error) => Poll::Ready(Some(Err(error))),
            None => Pin::new(&mut self.rest).poll_frame(context),
        }
    }
}
