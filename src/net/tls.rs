//! Builds the TLS configuration of a client: which certificates it trusts, and which one it presents.

use std::path::Path;
use std::sync::Arc;

use rustls_platform_verifier::Verifier;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ClientConfig, RootCertStore};
use url::Url;

use super::connection::{Connection, SetupError};
use super::verifier::CaFileVerifier;
use crate::settings::files::read_text;

/// The TLS configuration for requests to `servers`, with the CA and the client certificate that `connection` names.
pub fn client_config(connection: &Connection, servers: &[&Url]) -> Result<ClientConfig, SetupError> {
    let provider = Arc::new(aws_lc_rs::default_provider());
    let builder = ClientConfig::builder_with_provider(Arc::clone(&provider)).with_safe_default_protocol_versions()?;
    let builder = match &connection.ca_cert {
        Some(path) => {
            let given = parse_certificates(&read_pem(path)?).ok_or_else(|| not_pem(path, "a certificate"))?;
            builder.dangerous().with_custom_certificate_verifier(Arc::new(CaFileVerifier::new(given, provider)?))
        }
        // Loading the system's roots is slow, and fails on a machine that has none.
        None if servers.iter().all(|server| server.scheme() == "http") => {
            builder.with_root_certificates(RootCertStore::empty())
        }
        None => builder.dangerous().with_custom_certificate_verifier(Arc::new(Verifier::new(provider)?)),
    };
    let Some(path) = &connection.client_cert else { return Ok(builder.with_no_client_auth()) };
    let key_file = connection.client_key.as_deref().map(read_pem).transpose()?.unwrap_or_default();
    let pem = [read_pem(path)?, key_file].join("\n");
    let unusable = || not_pem(path, "a certificate and its unencrypted key");
    let chain = parse_certificates(&pem).ok_or_else(unusable)?;
    let key = PrivateKeyDer::from_pem_slice(pem.as_bytes()).map_err(|_| unusable())?;
    builder.with_client_auth_cert(chain, key).map_err(|_| unusable())
}

/// The certificates in `pem`, or `None` if it has none or one of them is malformed.
fn parse_certificates(pem: &str) -> Option<Vec<CertificateDer<'static>>> {
    let all: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<_, _>>().ok()?;
    (!all.is_empty()).then_some(all)
}

fn read_pem(path: &Path) -> Result<String, SetupError> {
    match read_text(path) {
        // A key store or a DER file is not text, and so holds no PEM.
        Err(cause) if cause.kind() == std::io::ErrorKind::InvalidData => Err(not_pem(path, "a certificate or a key")),
        result => result.map_err(|cause| SetupError::Unreadable { path: path.to_owned(), cause }),
    }
}

fn not_pem(path: &Path, expected: &'static str) -> SetupError {
    SetupError::NotPem { path: path.to_owned(), expected }
}
