//! One JSON-RPC call over HTTP, with the waiting that providers ask for.

use std::sync::OnceLock;
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::CONTENT_TYPE;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use x402_receipt::text::Quoted;
use x402_receipt_net::{BodyError, SecretUrl, client, describe, read_body, retry_after};

use super::NodeError;

const REPLY_BYTES: usize = 64 << 20;
const REQUEST_TIME: Duration = Duration::from_secs(30);
const REQUESTS_AT_ONCE: usize = 8;
const FIRST_WAIT: Duration = Duration::from_millis(200);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// With doubling waits these come to about 50 s, which outlasts a limit per minute in most cases.
const RETRIES_WHEN_BUSY: u32 = 8;
/// Enough for a pooled connection that the other end has closed.
const RETRIES_WHEN_UNREACHABLE: u32 = 2;

#[derive(Debug)]
pub(super) struct Transport {
    url: SecretUrl,
    client: OnceLock<Result<reqwest::Client, NodeError>>,
    turns: Semaphore,
}

#[derive(Deserialize)]
struct Reply<'a> {
    #[serde(borrow, default, deserialize_with = "present")]
    result: Option<&'a RawValue>,
    error: Option<Value>,
}

/// A `null` result means "no such block"; a missing one means that this is no JSON-RPC reply.
fn present<'de, D: serde::Deserializer<'de>>(json: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(json).map(Some)
}

impl Transport {
    pub fn new(url: SecretUrl) -> Self {
        Self { url, client: OnceLock::new(), turns: Semaphore::new(REQUESTS_AT_ONCE) }
    }

    pub fn url(&self) -> &SecretUrl {
        &self.url
    }

    pub async fn call<T: DeserializeOwned>(
        &self,
        method: &'static str,
        params: Value,
    ) -> Result<T, NodeError> {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        // The turn is kept while waiting, so that a busy node gets fewer requests.
        let _turn = self.turns.acquire().await;
        let mut retries = 0;
        loop {
            let (outcome, asked_wait) = match self.post(request.to_string()).await {
                Ok(response) => {
                    let asked_wait = retry_after(response.headers());
                    (self.read(method, response).await, asked_wait)
                }
                Err(error) => (Err(error), None),
            };
            match outcome {
                Err(NodeError::Busy(_)) if retries < RETRIES_WHEN_BUSY => {}
                Err(NodeError::Unreachable(_)) if retries < RETRIES_WHEN_UNREACHABLE => {}
                outcome => return outcome,
            }
            let wait = asked_wait.unwrap_or_default().max(FIRST_WAIT * (1 << retries));
            tokio::time::sleep(wait.min(LONGEST_WAIT)).await;
            retries += 1;
        }
    }

    async fn post(&self, body: String) -> Result<reqwest::Response, NodeError> {
        let failed = |error: reqwest::Error| match error.is_timeout() && !error.is_connect() {
            true => NodeError::TimedOut,
            false => NodeError::Unreachable(self.url.redact(&describe(&error.without_url()))),
        };
        let client =
            self.client.get_or_init(|| client().timeout(REQUEST_TIME).build().map_err(failed));
        let request = client.as_ref().map_err(Clone::clone)?.post(self.url.expose().clone());
        request.header(CONTENT_TYPE, "application/json").body(body).send().await.map_err(failed)
    }

    /// Providers explain themselves in the body whatever the status, so it is always read.
    async fn read<T: DeserializeOwned>(
        &self,
        method: &'static str,
        mut response: reqwest::Response,
    ) -> Result<T, NodeError> {
        let status = response.status();
        let body = read_body(&mut response, REPLY_BYTES).await.map_err(|error| match error {
            BodyError::TooLarge(_) => NodeError::Refused { method, cause: error.to_string() },
            BodyError::Broken(cause) => NodeError::Unreachable(self.url.redact(&cause)),
        })?;
        let garbled = |cause: &str| NodeError::Garbled { method, cause: self.quote(cause) };
        let error = match serde_json::from_slice::<Reply<'_>>(&body) {
            Ok(Reply { error: Some(error), .. }) => error,
            _ if !status.is_success() => String::from_utf8_lossy(&body).into(),
            Ok(Reply { result: Some(result), .. }) => {
                return serde_json::from_str(result.get()).map_err(|it| garbled(&it.to_string()));
            }
            _ => return Err(garbled("not a JSON-RPC reply")),
        };
        let message = error["message"].as_str().or(error.as_str()).unwrap_or_default();
        let cause = format!("{} (HTTP {})", self.quote(message), status.as_u16());
        Err(match status {
            _ if asks_to_wait(status, error["code"].as_i64(), message) => NodeError::Busy(cause),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => NodeError::Denied(cause),
            StatusCode::BAD_GATEWAY => NodeError::Unreachable(cause),
            _ => NodeError::Refused { method, cause },
        })
    }

    fn quote(&self, text: &str) -> String {
        Quoted(&self.url.redact(text)).to_string()
    }
}

/// Some providers report their rate limit under HTTP 200, with the code of their size limit.
fn asks_to_wait(status: StatusCode, code: Option<i64>, message: &str) -> bool {
    let message = message.to_ascii_lowercase();
    matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE)
        || code == Some(429)
        || ["rate limit", "rate exceeded", "too many requests"]
            .iter()
            .any(|it| message.contains(it))
}
