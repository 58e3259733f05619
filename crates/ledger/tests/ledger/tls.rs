//! TLS and passwords, against a real server.

use x402_receipt_ledger::testing::PostgresServer;

use super::*;

/// Whether the ledger's connections are encrypted, as the server sees them.
async fn is_encrypted(server: &PostgresServer, url: &str, options: &str) -> Result<bool, String> {
    let name = &Digest::sha256(format!("{url}{options}")).to_string()[..20];
    let url = format!("{url}?application_name={name}&{options}");
    let _ledger = Ledger::open(url.as_str()).await.map_err(|error| error.to_string())?;
    let sql = format!(
        "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = '{name}'"
    );
    Ok(server.sql("postgres", &sql) == "t")
}

fn refused(outcome: Result<bool, String>, cause: &str) -> bool {
    outcome.is_err_and(|error| error.contains(cause) && !error.contains(PostgresServer::PASSWORD))
}

#[tokio::test]
#[ignore = "needs PostgreSQL and openssl"]
async fn a_connection_is_never_weaker_than_was_asked() {
    let server = PostgresServer::start();
    let url = server.database();
    for mode in ["require", "verify-ca", "verify-full"] {
        assert!(refused(
            is_encrypted(&server, &url, &format!("sslmode={mode}")).await,
            "does not support TLS"
        ));
    }
    assert_eq!(is_encrypted(&server, &url, "sslmode=prefer").await, Ok(false));

    for arguments in [
        "-subj /CN=ours -keyout ours.key -out ours.pem",
        "-subj /CN=other -keyout other.key -out other.pem",
        "-subj /CN=db -keyout data/server.key -out data/server.crt -CA ours.pem -CAkey ours.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ] {
        let mut openssl = server.program("openssl");
        openssl.args("req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256".split(' '));
        assert!(openssl.args(arguments.split(' ')).output().unwrap().status.success());
    }
    server.sql("postgres", "ALTER SYSTEM SET ssl = on");
    server.crash();
    server.resume();

    let root = |name| format!("sslrootcert={}/{name}.pem", server.folder().display());
    for more in
        ["", "sslmode=prefer", "sslmode=verify-full", "sslmode=require&channel_binding=require"]
    {
        assert_eq!(
            is_encrypted(&server, &url, &format!("{}&{more}", root("ours"))).await,
            Ok(true),
            "{more}"
        );
    }
    for options in ["sslmode=prefer", "sslmode=require", &root("other")] {
        assert!(refused(is_encrypted(&server, &url, options).await, "certificate"), "{options}");
    }
    let by_other_name = url.replace("127.0.0.1", "localhost");
    assert!(refused(
        is_encrypted(&server, &by_other_name, &root("ours")).await,
        "not valid for name"
    ));
    assert!(refused(is_encrypted(&server, &url, &root("absent")).await, "cannot use sslrootcert"));
    assert_eq!(is_encrypted(&server, &url, "").await, Ok(false));

    let mistyped = url.replace(PostgresServer::PASSWORD, &format!("{}!", PostgresServer::PASSWORD));
    assert!(refused(is_encrypted(&server, &mistyped, "").await, "password authentication failed"));
}
