//! Which servers' certificates `--ca-cert` makes trusted.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;

use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_rustls::rustls::version::{TLS12, TLS13};
use tokio_rustls::rustls::{ServerConfig, ServerConnection, StreamOwned, SupportedProtocolVersion};

use crate::support::assert_has;
use crate::support::binary::{Operator, Run};

/// Each certificate there but the two CAs' has the common name `localhost`, and the key `server.key`.
const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/tls");

/// The port of a cluster with no nodes that shows `certificate`, and signs with `key`.
fn serve(certificate: &str, key: &str, version: &'static SupportedProtocolVersion) -> u16 {
    let chain = vec![CertificateDer::from_pem_file(format!("{FIXTURES}/{certificate}.pem")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(format!("{FIXTURES}/{key}.key")).unwrap();
    let identity = CertifiedKey::new(chain, aws_lc_rs::sign::any_supported_type(&key).unwrap());
    let builder = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()));
    let builder = builder.with_protocol_versions(&[version]).unwrap().with_no_client_auth();
    let config = Arc::new(builder.with_cert_resolver(Arc::new(SingleCertAndKey::from(identity))));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let mut stream = StreamOwned::new(ServerConnection::new(Arc::clone(&config)).unwrap(), socket);
            if BufReader::new(&mut stream).lines().map_while(Result::ok).any(|line| line.is_empty()) {
                let body = r#"{"nodes":{},"clusterMetrics":{"activeNodes":0}}"#;
                let _ = write!(
                    stream,
                    "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
                    body.len()
                );
            }
        }
    });
    port
}

fn get_nodes(host: &str, port: u16, trusted: &str) -> Run {
    Operator::of(&format!("https://{host}:{port}")).run(&format!("get nodes --ca-cert {FIXTURES}/{trusted}.pem"))
}

#[test]
fn the_certificates_that_keytool_and_openssl_make_are_trusted_when_given() {
    for (shown, trusted, host) in [
        ("common-name-only", "common-name-only", "localhost"),
        ("marked-as-ca", "marked-as-ca", "127.0.0.1"),
        ("version-1", "version-1", "localhost"),
        ("signed-common-name-only", "site-ca", "localhost"),
        ("server", "ca", "127.0.0.1"),
        ("server", "server", "localhost"),
    ] {
        for version in [&TLS12, &TLS13] {
            let run = get_nodes(host, serve(shown, "server", version), trusted);
            assert_eq!(run.code, 0, "{shown}, trusting {trusted}: {}", run.err);
        }
    }
}

#[test]
fn the_name_the_dates_the_purpose_and_the_issuer_still_count() {
    for (shown, trusted, host, advice) in [
        ("common-name-only", "common-name-only", "127.0.0.1", "only valid for localhost; use the host name"),
        ("signed-common-name-only", "site-ca", "127.0.0.1", "use the host name"),
        // Its common name does not overrule its alternative name.
        ("marked-as-ca", "marked-as-ca", "localhost", "use the host name"),
        ("expired", "expired", "localhost", "needs renewing"),
        ("for-clients", "for-clients", "localhost", "not one for a server"),
        ("common-name-only", "ca", "localhost", "or its own if that is self-signed"),
        ("signed-common-name-only", "ca", "localhost", "give its CA's certificate"),
        ("marked-as-ca", "ca", "127.0.0.1", "give that very certificate"),
        ("version-1", "ca", "localhost", "give that very certificate"),
    ] {
        let run = get_nodes(host, serve(shown, "server", &TLS13), trusted);
        assert_eq!(run.code, 1, "{shown}, trusting {trusted}");
        assert_has(&run.err, &["TLS with", advice]);
    }
}

#[test]
fn a_server_must_hold_the_key_of_a_given_certificate() {
    for shown in ["common-name-only", "version-1"] {
        for version in [&TLS12, &TLS13] {
            assert_has(&get_nodes("localhost", serve(shown, "unrelated", version), shown).err, &["BadSignature"]);
        }
    }
}

#[test]
fn a_certificate_saved_on_windows_is_read_and_a_key_store_is_named_as_such() {
    let port = serve("common-name-only", "server", &TLS13);
    let operator = Operator::of(&format!("https://localhost:{port}"));
    let pem = std::fs::read_to_string(format!("{FIXTURES}/common-name-only.pem")).unwrap();
    let saved = operator.write("saved.pem", format!("\u{feff}{}", pem.replace('\n', "\r\n")));
    operator.ok(&format!("get nodes --ca-cert {}", saved.display()));
    let store = operator.write("store.jks", b"\xfe\xed\xfe\xed\0\0\0\x02");
    operator.fails(&format!("get nodes --ca-cert {}", store.display()), &["PEM", "keytool"]);
}
