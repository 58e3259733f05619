//! Free requests, so many for each client in each period.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use http::HeaderName;
use http::request::Parts;
use ipnet::IpNet;
use x402_receipt::Digest;
use x402_receipt_ledger::{Allowed, Ledger, LedgerError, Millis};

use crate::headers;

/// The response header that says how many free requests the client has left in this period.
pub const FREE_REMAINING: &str = "x-free-remaining";

type Client = dyn Fn(&Parts) -> Option<String> + Send + Sync;

/// So many free requests for each client in each period, over all priced routes. Periods are
/// counted from the Unix epoch, so a day's allowance comes back at midnight UTC.
#[derive(Clone)]
pub struct Allowance {
    requests: u32,
    period: Duration,
    client: Arc<Client>,
}

impl Allowance {
    /// An allowance for each peer address, which the server must put in the request's extensions
    /// as a [`SocketAddr`] or as axum's `ConnectInfo`. An IPv6 client is its /64.
    pub fn per_address(requests: u32, period: Duration) -> Self {
        Self::per_address_behind(Vec::new(), requests, period)
    }

    /// The same behind reverse proxies: see [`client_address`].
    pub fn per_address_behind(proxies: Vec<IpNet>, requests: u32, period: Duration) -> Self {
        Self::per(requests, period, move |parts| {
            let connected = || {
                parts.extensions.get::<axum::extract::ConnectInfo<SocketAddr>>().map(|peer| &peer.0)
            };
            let peer = parts.extensions.get::<SocketAddr>().or_else(connected)?;
            Some(match client_address(peer.ip(), &parts.headers, &proxies) {
                IpAddr::V4(address) => address.to_string(),
                IpAddr::V6(address) => {
                    Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).to_string()
                }
            })
        })
    }

    /// An allowance for each name that `client` gives, such as an API key. `None` gets nothing free.
    pub fn per(
        requests: u32,
        period: Duration,
        client: impl Fn(&Parts) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        Self { requests, period, client: Arc::new(client) }
    }

    /// The ledger keeps only a hash of the client's name.
    pub(super) async fn take(
        &self,
        ledger: &Ledger,
        parts: &Parts,
    ) -> Result<Option<Allowed>, LedgerError> {
        let Some(client) = (self.client)(parts) else { return Ok(None) };
        let period = Millis(0).plus(self.period).0.max(1);
        let ends_at = Millis((ledger.now().0 / period + 1).saturating_mul(period));
        ledger.take_allowance(Digest::sha256(client), ends_at, self.requests).await
    }
}

/// The client behind `peer`: the last address in `X-Forwarded-For` that one of our `proxies` wrote.
/// Whatever stands before that came from the client, who can write anything.
pub fn client_address(peer: IpAddr, headers: &http::HeaderMap, proxies: &[IpNet]) -> IpAddr {
    let mut client = peer.to_canonical();
    for hop in headers::list(headers, &HeaderName::from_static("x-forwarded-for")).rev() {
        match hop
            .parse::<IpAddr>()
            .or_else(|_| hop.parse().map(|with_port: SocketAddr| with_port.ip()))
        {
            Ok(address) if proxies.iter().any(|proxy| proxy.contains(&client)) => {
                client = address.to_canonical()
            }
            _ => break,
        }
    }
    client
}

impl fmt::Debug for Allowance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Allowance")
            .field("requests", &self.requests)
            .field("period", &self.period)
            .finish_non_exhaustive()
    }
}
