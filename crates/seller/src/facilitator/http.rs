//! A facilitator over HTTP.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use serde::{Deserialize as _, Serialize};
use serde_json::Value;
use tower::BoxError;
use x402_receipt::text::Quoted;
use x402_receipt::{Payment, Settlement, json, limits};
use x402_receipt_net::{SecretUrl, describe, read_body};

use super::{Facilitator, NoAnswer, Supported, Verification};

type Auth = dyn Fn(Endpoint) -> BoxFuture<'static, Result<HeaderMap, BoxError>> + Send + Sync;

/// The client of a facilitator's `/verify`, `/settle` and `/supported`. It never repeats a call.
#[derive(Clone)]
pub struct HttpFacilitator {
    url: SecretUrl,
    client: reqwest::Client,
    timeout: Duration,
    headers: HeaderMap,
    auth: Option<Arc<Auth>>,
}

/// One of a facilitator's calls.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Endpoint {
    /// `POST /verify`.
    Verify,
    /// `POST /settle`.
    Settle,
    /// `GET /supported`.
    Supported,
}

impl HttpFacilitator {
    /// The facilitator at `url`, which is given 30 seconds for each call.
    pub fn new(url: SecretUrl) -> Result<Self, NoAnswer> {
        // Node closes an idle connection after 5 s. A `/settle` sent into that close would be unknown.
        let client = x402_receipt_net::client().pool_idle_timeout(Duration::from_secs(4)).build();
        let client = client.map_err(|error| NoAnswer(describe(&error)))?;
        Ok(Self {
            url,
            client,
            timeout: Duration::from_secs(30),
            headers: HeaderMap::new(),
            auth: None,
        })
    }

    /// Sets how long a call may take.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sends these headers, such as an API key, with every call.
    #[must_use]
    pub fn with_headers(self, mut headers: HeaderMap) -> Self {
        headers.values_mut().for_each(|value| value.set_sensitive(true));
        Self { headers, ..self }
    }

    /// Asks `auth` for more headers before each call, for a facilitator that wants a fresh token.
    #[must_use]
    pub fn with_auth<F>(self, auth: impl Fn(Endpoint) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<HeaderMap, BoxError>> + Send + 'static,
    {
        Self { auth: Some(Arc::new(move |endpoint| Box::pin(auth(endpoint)))), ..self }
    }

    async fn ask(
        &self,
        endpoint: Endpoint,
        payment: &Payment,
        terms: &Value,
    ) -> Result<(StatusCode, Value), NoAnswer> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Question<'a> {
            x402_version: u8,
            payment_payload: &'a Payment,
            payment_requirements: &'a Value,
        }
        let question = Question {
            x402_version: payment.version().number(),
            payment_payload: payment,
            payment_requirements: terms,
        };
        self.call(
            endpoint,
            Some(serde_json::to_vec(&question).map_err(|error| self.no_answer(error))?),
        )
        .await
    }

    async fn call(
        &self,
        endpoint: Endpoint,
        body: Option<Vec<u8>>,
    ) -> Result<(StatusCode, Value), NoAnswer> {
        let (method, name) = match endpoint {
            Endpoint::Verify => (Method::POST, "verify"),
            Endpoint::Settle => (Method::POST, "settle"),
            Endpoint::Supported => (Method::GET, "supported"),
        };
        let mut url = self.url.expose().clone();
        url.set_path(&format!("{}/{name}", self.url.expose().path().trim_end_matches('/')));
        let mut request = self.client.request(method, url).headers(self.headers.clone());
        if let Some(body) = body {
            request = request
                .header(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))
                .body(body);
        }
        let exchange = async {
            if let Some(auth) = &self.auth {
                request =
                    request.headers(auth(endpoint).await.map_err(|error| self.no_answer(error))?);
            }
            let mut response = request
                .send()
                .await
                .map_err(|error| self.no_answer(describe(&error.without_url())))?;
            let bytes = read_body(&mut response, limits::MESSAGE_BYTES)
                .await
                .map_err(|error| self.no_answer(error))?;
            // A refusal may come under any status, so the body is read first.
            let reply = json::parse_message(&bytes).map_err(|_| {
                self.unexpected(response.status(), &String::from_utf8_lossy(&bytes))
            })?;
            Ok((response.status(), reply))
        };
        tokio::time::timeout(self.timeout, exchange)
            .await
            .map_err(|_| self.no_answer(format_args!("none within {:?}", self.timeout)))?
    }

    fn unexpected(&self, status: StatusCode, reply: &dyn fmt::Display) -> NoAnswer {
        self.no_answer(format_args!("it replied {status} with {}", Quoted(&self.redact(reply))))
    }

    fn no_answer(&self, cause: impl fmt::Display) -> NoAnswer {
        NoAnswer(self.redact(&cause))
    }

    /// A server may repeat the key that it refuses.
    fn redact(&self, text: &dyn fmt::Display) -> String {
        let secrets = self
            .headers
            .values()
            .filter_map(|value| value.to_str().ok()?.split(' ').next_back())
            .filter(|word| !word.is_empty());
        secrets.fold(self.url.redact(&text.to_string()), |text, secret| text.replace(secret, "…"))
    }
}

#[async_trait::async_trait]
impl Facilitator for HttpFacilitator {
    async fn verify(&self, payment: &Payment, terms: &Value) -> Result<Verification, NoAnswer> {
        let (status, reply) = self.ask(Endpoint::Verify, payment, terms).await?;
        let text =
            |member| reply.get(member).and_then(Value::as_str).filter(|text| !text.is_empty());
        match (
            reply.get("isValid").and_then(Value::as_bool),
            text("payer").map(str::parse).transpose(),
        ) {
            (Some(true), Ok(payer)) if status.is_success() => Ok(Verification::Valid { payer }),
            (Some(false), _) => Ok(Verification::Invalid {
                reason: self.redact(&text("invalidReason").unwrap_or_default()),
            }),
            _ => Err(self.unexpected(status, &reply)),
        }
    }

    async fn settle(&self, payment: &Payment, terms: &Value) -> Result<Settlement, NoAnswer> {
        let (status, mut reply) = self.ask(Endpoint::Settle, payment, terms).await?;
        match reply.get("success").and_then(Value::as_bool) {
            Some(true) if status.is_success() => {}
            Some(false) => {
                reply["errorReason"] =
                    self.redact(&reply["errorReason"].as_str().unwrap_or_default()).into()
            }
            _ => return Err(self.unexpected(status, &reply)),
        }
        Settlement::from_json(reply).map_err(|error| self.no_answer(error))
    }

    async fn supported(&self) -> Result<Vec<Supported>, NoAnswer> {
        let (status, reply) = self.call(Endpoint::Supported, None).await?;
        let kinds = reply.get("kinds").and_then(Value::as_array).filter(|_| status.is_success());
        // A facilitator lists kinds that we have no use for, in forms that we may not know.
        Ok(kinds
            .ok_or_else(|| self.unexpected(status, &reply))?
            .iter()
            .filter_map(|kind| Supported::deserialize(kind).ok())
            .collect())
    }
}

impl fmt::Debug for HttpFacilitator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpFacilitator")
            .field("url", &self.url)
            .field("timeout", &self.timeout)
            .finish_non_exhaustive()
    }
}
