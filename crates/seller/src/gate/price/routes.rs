//! A price list for a whole service.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::OnceLock;

use http::{Method, Uri};

use super::matcher::{Entry, Matcher};
use super::pattern::Pattern;
use super::spelling::{fold, readings};
use super::{Price, PriceError};
use crate::refusal::{Charged, Refusal};

/// Prices by method and path, for a gate in front of a whole service. Unlisted routes are free,
/// and of several patterns the most specific wins.
///
/// ```
/// use x402_receipt::Network;
/// use x402_receipt_seller::{Price, Routes};
///
/// let price = Price::usdc("$0.001", &Network::BASE, "0x209693Bc6afc0C5328bA36FaF03C514EF312287C")?;
/// let mut routes = Routes::new();
/// routes.add("GET /cities/{city}", price.clone())?;
/// routes.add("GET /cities/oslo", Price::FREE)?;
/// routes.add("/archive/{*file}", price)?;
/// # Ok::<(), x402_receipt_seller::PriceError>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct Routes {
    routes: Vec<(Pattern, Price)>,
    tables: OnceLock<Result<Tables, PriceError>>,
}

/// For each method that a pattern names, and under `None` for every other.
type Tables = HashMap<Option<Method>, Table>;

/// The places in `routes` of the patterns that apply to one method.
#[derive(Debug, Clone, Default)]
struct Table {
    /// As a strict router sees paths.
    exact: Matcher,
    /// As a lenient one does.
    folded: Matcher,
}

#[derive(Debug)]
pub(crate) enum Matched<'a> {
    Free,
    /// An `OPTIONS` request for a priced path.
    Preflight,
    Priced(&'a Price),
    Refused(Refusal),
}

impl Routes {
    /// A list with nothing priced.
    pub fn new() -> Self {
        Self::default()
    }

    /// Prices the requests that match `pattern`: an optional method, and a path whose segments
    /// may be `{name}`, and whose last may be `{*name}`. A price for `GET` covers `HEAD`.
    pub fn add(&mut self, pattern: &str, price: Price) -> Result<(), PriceError> {
        let pattern = Pattern::parse(pattern)?;
        let folded = fold(&pattern.path);
        if self
            .routes
            .iter()
            .any(|(earlier, _)| earlier.method == pattern.method && fold(&earlier.path) == folded)
        {
            return Err(PriceError::RepeatedPattern);
        }
        self.routes.push((pattern, price));
        self.tables.take();
        Ok(())
    }

    /// Whether a request would reach the service whole with no price asked. Use it to test a list.
    pub fn is_free(&self, method: &Method, uri: &Uri) -> bool {
        matches!(self.find(method, uri), Matched::Free)
    }

    /// Built once, after the last pattern has been added.
    fn tables(&self) -> Result<&Tables, PriceError> {
        let build = || {
            let named = self.routes.iter().map(|(pattern, _)| pattern.method.clone());
            let methods: HashSet<_> = named.chain([None, Some(Method::HEAD)]).collect();
            methods
                .into_iter()
                .map(|method| Ok((method.clone(), self.table(method.as_ref())?)))
                .collect()
        };
        self.tables.get_or_init(build).as_ref().map_err(Clone::clone)
    }

    fn table(&self, method: Option<&Method>) -> Result<Table, PriceError> {
        let covering = if method == Some(&Method::HEAD) { Some(&Method::GET) } else { method };
        let mut table = Table::default();
        // Of two patterns with one path, the first inserted stays.
        for method in [method, covering, None] {
            for (place, (pattern, _)) in self
                .routes
                .iter()
                .enumerate()
                .filter(|(_, (pattern, _))| pattern.method.as_ref() == method)
            {
                for path in [&pattern.path, &pattern.encoded_path()] {
                    table.exact.insert(path, place)?;
                    table.folded.insert(&fold(path), place)?;
                }
            }
        }
        Ok(table)
    }

    /// Every price, if the list can be used.
    pub(crate) fn prices(&self) -> Result<impl Iterator<Item = &Price>, PriceError> {
        self.tables().map(|_| self.routes.iter().map(|(_, price)| price))
    }

    pub(crate) fn find(&self, method: &Method, uri: &Uri) -> Matched<'_> {
        let Ok(tables) = self.tables() else {
            return Matched::Refused(Refusal::Internal(Charged::No));
        };
        let Some(readings) = readings(uri.path()) else {
            return Matched::Refused(Refusal::AmbiguousPath);
        };
        // Some servers take `get` for GET.
        let method =
            method.as_str().to_ascii_uppercase().parse().unwrap_or_else(|_| method.clone());
        let own_table = tables.get(&Some(method.clone())).or(tables.get(&None));
        let is_priced = |entry: &&Entry| !self.routes[entry.route].1.is_free();
        let applies = |entry: &&Entry| {
            method != Method::OPTIONS || self.routes[entry.route].0.method.is_some()
        };
        let may_be_overridden = overrides_method(uri);

        // The routes that may serve it, and the methods whose routes it may reach unpaid.
        let (mut priced, mut bypassed) = (BTreeSet::new(), BTreeSet::new());
        for path in &readings {
            let folded = fold(path);
            let own = || {
                own_table.into_iter().flat_map(|table| table.find(path, &folded)).filter(applies)
            };
            priced.extend(own().filter(is_priced).map(|entry| entry.route));
            // Many handlers ignore the method, so a free pattern must name the path as closely as the price does.
            let is_listed = |other: &Entry| {
                !may_be_overridden
                    && own().any(|entry| is_priced(&entry) || entry.is_as_specific_as(other))
            };
            let reached = tables.iter().filter(|(_, table)| {
                table.find(path, &folded).filter(is_priced).any(|other| !is_listed(other))
            });
            bypassed
                .extend(reached.map(|(method, _)| method.as_ref().map_or("GET", Method::as_str)));
        }
        match priced.into_iter().collect::<Vec<_>>()[..] {
            [_, _, ..] => Matched::Refused(Refusal::AmbiguousPath),
            [] if bypassed.is_empty() => Matched::Free,
            [route] if bypassed.is_empty() => Matched::Priced(&self.routes[route].1),
            [] if method == Method::OPTIONS => Matched::Preflight,
            _ => Matched::Refused(Refusal::MethodNotAllowed(Vec::from_iter(bypassed).join(", "))),
        }
    }
}

impl Table {
    fn find<'a>(&'a self, path: &str, folded: &str) -> impl Iterator<Item = &'a Entry> + use<'a> {
        self.exact.find(path).into_iter().chain(self.folded.find(folded))
    }
}

/// Frameworks let a parameter choose the method, and so the route.
fn overrides_method(uri: &Uri) -> bool {
    let query =
        percent_encoding::percent_decode_str(uri.query().unwrap_or_default()).decode_utf8_lossy();
    query.split('&').any(|pair| pair.starts_with("_method="))
}

#[cfg(test)]
mod tests {
    use x402_receipt::Network;

    use super::*;

    /// Each priced route costs its place in the list, counted from one.
    fn routes(patterns: &[&str]) -> Routes {
        let mut routes = Routes::new();
        for (place, pattern) in patterns.iter().enumerate() {
            let priced = Price::usdc(
                &format!("{} units", place + 1),
                &Network::BASE,
                "0x209693Bc6afc0C5328bA36FaF03C514EF312287C",
            )
            .unwrap();
            let (pattern, price) = pattern
                .strip_suffix(" free")
                .map_or((*pattern, priced), |pattern| (pattern, Price::FREE));
            routes.add(pattern, price).unwrap();
        }
        routes
    }

    fn outcome(routes: &Routes, request: &str) -> String {
        let (method, target) = request.split_once(' ').unwrap();

        match routes.find(&method.parse().unwrap(), &target.parse().unwrap()) {
            Matched::Free => "free".into(),
            Matched::Preflight => "preflight".into(),
            Matched::Priced(price) => price.fixed_terms()[0].amount.to_string(),
            Matched::Refused(refusal) => refusal.error().into(),
        }
    }

    fn assert_outcomes(patterns: &[&str], cases: &[(&str, &str)]) {
        let routes = routes(patterns);
        let seen: Vec<_> =
            cases.iter().map(|(request, _)| (*request, outcome(&routes, request))).collect();
        assert_eq!(
            seen,
            cases
                .iter()
                .map(|(request, expected)| (*request, expected.to_string()))
                .collect::<Vec<_>>()
        );
    }

    #[test]
    fn no_spelling_of_a_priced_path_is_free() {
        let routes = routes(&["GET /a/report"]);
        for path in [
            "/a/report/",
            "//a//report//",
            "/A/REPORT",
            "/a/%72eport",
            "/a/%2572eport",
            "/a%2Freport",
            "/x/../a/report",
            "/../a/./report",
            "/x/%2e%2E/a/report",
            "/x/..;/a/report",
            "/a;v=1/report;s",
            "/a/report%3Bx",
            "/a\\report",
            "/a%5Creport",
            "/a/x//../report",
            "/a//../report",
            "/a/report%00.png",
            "/a/report%20",
            "/a/report%3Fx",
            "/a/report/.",
            "//x/a/report",
            "///x/a/report",
            "/\\x/a/report",
            "/a/report/x/..",
            "/x%2fy/%2e%2e/a/report",
        ] {
            assert_eq!(outcome(&routes, &format!("GET {path}")), "1", "{path}");
        }
        for path in ["/", "/a", "/a/reports", "/a/report/x", "/.well-known/a%20b;c"] {
            assert_eq!(outcome(&routes, &format!("GET {path}")), "free", "{path}");
        }
    }

    #[test]
    fn the_most_specific_pattern_wins() {
        assert_outcomes(
            &[
                "/api/*",
                "GET /api/:id",
                "GET /api/{city}/sun",
                "GET /api/health free",
                "POST /api/[name]",
                "GET /café",
            ],
            &[
                ("GET /api/7", "2"),
                ("HEAD /api/7", "2"),
                ("POST /api/7", "5"),
                ("PUT /api/7", "1"),
                ("GET /api/oslo/sun", "3"),
                ("GET /api/a/b/c", "1"),
                ("GET /api/health", "free"),
                ("GET /api/", "1"),
                ("GET /caf%C3%A9", "6"),
                ("GET /CAF%c3%89", "6"),
                ("GET /other", "free"),
            ],
        );
    }

    #[test]
    fn the_parameters_of_flask_and_django_are_not_taken_for_text() {
        assert_outcomes(
            &["/a/<id>", "/b/<str:id>/c", "/d/<path:rest>", "/%24metadata", "/models%3Apredict"],
            &[
                ("GET /a/5", "1"),
                ("GET /b/5/c", "2"),
                ("GET /d/e/f", "3"),
                ("GET /$metadata", "4"),
                ("GET /models:predict", "5"),
                ("GET /a/5/6", "free"),
            ],
        );
    }

    #[test]
    fn wildcards_and_parameters_may_overlap() {
        assert_outcomes(
            &["/*", "/{a}/*", "/{a}/{b}", "/a/*", "/a/{b}/c/*", "/"],
            &[
                ("GET /", "6"),
                ("GET /x", "2"),
                ("GET /x/y", "3"),
                ("GET /x/y/z", "2"),
                ("GET /a/y", "4"),
                ("GET /a/y/c/d/e", "5"),
            ],
        );
    }

    #[test]
    fn a_path_cannot_borrow_a_lower_price() {
        assert_outcomes(
            &["GET /files/{*name}", "GET /files/index free", "GET /cheap"],
            &[
                ("GET /files/INDEX", "1"),
                ("GET /files/x/../index", "1"),
                ("GET /files/../free", "1"),
                ("GET /files/../cheap", "ambiguous_path"),
            ],
        );
        assert_outcomes(
            &["GET /report"],
            &[(&format!("GET /{}", "%25".to_owned() + &"25".repeat(500)), "ambiguous_path")],
        );
    }

    #[test]
    fn another_method_does_not_reach_a_priced_path() {
        assert_outcomes(
            &["GET /report", "POST /report free", "/any"],
            &[
                ("get /report", "1"),
                ("PUT /report", "method_not_allowed"),
                ("POST /report", "free"),
                ("OPTIONS /report", "preflight"),
                ("OPTIONS /any", "preflight"),
                ("BREW /any", "3"),
                ("POST /report?a=1&%5Fmethod=GET", "method_not_allowed"),
                ("PUT /other?_method=GET", "free"),
            ],
        );
    }

    #[test]
    fn a_free_pattern_opens_no_way_to_a_priced_path() {
        assert_outcomes(
            &["GET /api/report", "/api/* free", "POST /hooks/* free", "POST /cheap"],
            &[
                ("POST /api/report", "method_not_allowed"),
                ("POST /hooks/../api/report", "method_not_allowed"),
                ("POST /api/other", "free"),
                ("POST /hooks/a", "free"),
                ("POST /cheap", "4"),
            ],
        );
    }

    #[test]
    fn a_pattern_that_would_price_nothing_is_refused() {
        for pattern in [
            "",
            "report",
            "GTE /report",
            "GET /a b",
            "/a?b=1",
            "/*/a",
            "/a*",
            "/{a",
            "/{a}.json",
            "/a//b",
            "/a/../b",
            "/<any(a,b):c>",
            "/a<id>",
            "/$id",
            "/report$",
            "/a|b",
            "/.+",
            "/report.:format",
            "/v:version",
            "/<int:id>",
            "/:id(\\d+)",
        ] {
            assert!(
                matches!(Routes::new().add(pattern, Price::FREE), Err(PriceError::BadPattern(_))),
                "{pattern}"
            );
        }
        assert_outcomes(&[&"/:a".repeat(24)], &[(&format!("GET {}", "/x".repeat(24)), "1")]);
        assert!(Routes::new().add(&"/:a".repeat(25), Price::FREE).is_err());
        for repeat in ["get /A/{other}/", "GET /%61/:id"] {
            assert_eq!(
                routes(&["GET /a/{id}"]).add(repeat, Price::FREE),
                Err(PriceError::RepeatedPattern)
            );
        }
    }
}
