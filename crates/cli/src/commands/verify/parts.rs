//! The flags that supply or replace parts of a single purchase.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use x402_receipt::{Body, CheckName, Digest, Envelope, HttpUrl, Purchase, Request, Response};
use x402_receipt_capture::Found;

use super::inputs::{Fault, FileName, Inputs};
use crate::files;

/// The most bytes of a body in a file of its own.
const BODY_FILE_BYTES: usize = 256 << 20;

const COMMON_METHODS: [&str; 8] =
    ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "QUERY"];

#[derive(Debug, clap::Args)]
pub struct PartFlags {
    /// The payment that you sent, as a header, base64 or JSON. You vouch for it, so its payee
    /// may sign
    #[arg(long, value_name = "FILE")]
    payment: Option<PathBuf>,
    /// The body of the answer, byte for byte
    #[arg(long, value_name = "FILE")]
    response: Option<PathBuf>,
    /// The URL that was requested, with its query
    // Parsed later, because clap repeats a bad value, and a query may hold secrets.
    #[arg(long)]
    url: Option<String>,
    /// The method of the request [default: the input's, or else the one that was signed]
    #[arg(long, value_name = "M")]
    method: Option<String>,
    /// The body of the request, byte for byte
    #[arg(long, value_name = "FILE")]
    request_body: Option<PathBuf>,
}

impl PartFlags {
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.payment, &self.response, &self.request_body].into_iter().flatten()
    }

    pub fn are_given(&self) -> bool {
        self.files().next().is_some() || self.url.is_some() || self.method.is_some()
    }

    /// The one purchase in `inputs`, with these parts.
    pub fn apply(&self, inputs: Inputs) -> Result<(FileName, Found)> {
        let (file, mut found) = only_purchase(inputs)?.context(
            "--payment, --response, --url, --method and --request-body are parts of a single \
             purchase, and the input holds several",
        )?;
        let purchase = &mut found.purchase;
        if let Some(path) = &self.payment {
            supply_payment(purchase, path).context("--payment")?;
        }
        if let Some(path) = &self.response {
            let status = purchase.response.as_ref().and_then(|response| response.status);
            purchase.response =
                Some(Response { status, body: read_body(path).context("--response")? });
            found.notes.retain(|note| note.concerns() != Some(CheckName::Response));
        }
        if self.url.is_some() || self.method.is_some() || self.request_body.is_some() {
            let is_guess = self.method.is_none() && purchase.request.is_none();
            let mut request = self.request(purchase.request.take())?;
            if is_guess && let Some(method) = signed_method(purchase, &request) {
                request.method = method.into();
            }
            purchase.request = Some(request);
        }
        if self.request_body.is_some() {
            found.notes.retain(|note| note.concerns() != Some(CheckName::Request));
        }
        Ok((file, found))
    }

    fn request(&self, held: Option<Request>) -> Result<Request> {
        let mut request = match held {
            Some(request) => request,
            None if self.url.is_none() => {
                bail!("the input does not say which URL was requested; give it with --url")
            }
            None => {
                let method = if self.request_body.is_some() { "POST" } else { "GET" };
                Request { method: method.into(), url: String::new(), body: Body::Missing }
            }
        };
        if let Some(url) = &self.url {
            request.url = url.parse::<HttpUrl>().context("--url")?.to_string();
        }
        if let Some(method) = &self.method {
            let is_word = !method.is_empty() && method.bytes().all(|byte| byte.is_ascii_graphic());
            ensure!(is_word, "--method: expected an HTTP method, such as GET or POST");
            request.method.clone_from(method);
        }
        if let Some(path) = &self.request_body {
            request.body = read_body(path).context("--request-body")?;
        }
        Ok(request)
    }
}

/// The common method with which the URL and body of `request` give the receipt's hash.
fn signed_method(purchase: &Purchase, request: &Request) -> Option<&'static str> {
    let in_settlement = purchase.settlement.as_ref().and_then(|it| it.bound_receipt());
    let (claims, _) = Envelope::peek(in_settlement.or(purchase.envelope.as_ref())?).ok()?;
    let (signed, url) = (claims.bound()?.request_hash, request.url.parse().ok()?);
    let body = request.body.hash().unwrap_or_else(|| Digest::sha256(""));
    COMMON_METHODS.into_iter().find(|method| Request::hash_of(method, &url, body) == signed)
}

/// Only what was given is vouched for, so the attempts that the input held are dropped.
fn supply_payment(purchase: &mut Purchase, path: &Path) -> Result<()> {
    let given = only_purchase(Inputs::new(&[path.into()]))?;
    let (file, Found { purchase: given, .. }) =
        given.with_context(|| format!("{} holds several purchases", FileName::new(path)))?;
    purchase.payment = Some(given.payment.with_context(|| {
        format!(
            "{file} holds no payment: that is the request's PAYMENT-SIGNATURE or X-PAYMENT header"
        )
    })?);
    purchase.other_attempts = given.other_attempts;
    purchase.challenge = purchase.challenge.take().or(given.challenge);
    purchase.duplicate_key = purchase.duplicate_key.take().or(given.duplicate_key);
    purchase.vouched = true;
    Ok(())
}

/// The purchase in `inputs`, or `None` if there are several.
fn only_purchase(inputs: Inputs) -> Result<Option<(FileName, Found)>> {
    let mut all = inputs.filter_map(|item| item.parse().map_err(Fault::into_error).transpose());
    let first = all.next().context("no purchase was found")??;
    Ok(all.next().transpose()?.is_none().then_some(first))
}

fn read_body(path: &Path) -> Result<Body> {
    files::read_bytes(path, BODY_FILE_BYTES).map(Body::Bytes)
}
