//! Path matching: a path that an independent URL parser takes for a priced one is never free, and
//! no list of accepted patterns fails to compile.
#![no_main]

use std::sync::LazyLock;

use x402_receipt::{Network, testing};
use x402_receipt_seller::{Price, Routes};

static PRICE: LazyLock<Price> = LazyLock::new(|| {
    Price::usdc("$1", &Network::BASE, &testing::address("payee").to_string()).unwrap()
});

static ROUTES: LazyLock<Routes> = LazyLock::new(|| {
    let mut routes = Routes::new();
    for pattern in ["GET /a", "GET /b/{id}", "/c/*"] {
        routes.add(pattern, PRICE.clone()).unwrap();
    }
    routes
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut routes = Routes::new();
    for pattern in text.lines() {
        let _ = routes.add(pattern, Price::FREE);
    }
    assert!(routes.is_free(&Default::default(), &"/a/b".parse().unwrap()));

    let target = format!("/{text}");
    let (Ok(uri), Ok(url)) =
        (target.parse(), url::Url::parse("http://host").unwrap().join(&target))
    else {
        return;
    };
    let path = percent_encoding::percent_decode_str(url.path()).decode_utf8_lossy().to_lowercase();
    if matches!(
        path.split('/').filter(|segment| !segment.is_empty()).collect::<Vec<_>>()[..],
        ["a"] | ["b", _] | ["c", ..]
    ) {
        assert!(!ROUTES.is_free(&Default::default(), &uri), "{target:?} is read as {path:?}");
    }
});
