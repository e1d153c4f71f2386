//! Checks a server's certificate against the file given with `--ca-cert`, as curl does.
//!
//! The rules of the public web refuse the certificates that Hadoop's own guides produce. When those rules refuse a
//! certificate, two exceptions are made, and only for certificates that the file vouches for: the server's certificate
//! may itself be in the file, and a certificate without alternative names is matched by its common name. The dates, the
//! purpose, the host name and possession of the key are always checked.

use std::sync::Arc;

use rustls_platform_verifier::Verifier;
use tokio_rustls::rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use tokio_rustls::rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use tokio_rustls::rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::oid::db::rfc5280::ID_KP_SERVER_AUTH;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{ExtendedKeyUsage, NameConstraints, SubjectAltName};
use x509_cert::{Certificate, TbsCertificate};

/// Trusts the system's roots, and the certificates of one file.
#[derive(Debug)]
pub struct CaFileVerifier {
    standard: Verifier,
    /// The certificates in the `--ca-cert` file.
    given: Vec<CertificateDer<'static>>,
    /// The certificates in `given` that may vouch for a common name. A CA with name constraints may not, because the
    /// constraints are not checked against a common name.
    unconstrained: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl CaFileVerifier {
    pub fn new(given: Vec<CertificateDer<'static>>, provider: Arc<CryptoProvider>) -> Result<Self, Error> {
        let mut unconstrained = RootCertStore::empty();
        unconstrained.add_parsable_certificates(given.iter().filter(|root| is_unconstrained(root)).cloned());
        let algorithms = provider.signature_verification_algorithms;
        let standard = Verifier::new_with_extra_roots(given.clone(), provider)?;
        Ok(Self { standard, given, unconstrained, algorithms })
    }

    fn is_given(&self, certificate: &CertificateDer) -> bool {
        self.given.iter().any(|given| given == certificate)
    }

    /// Whether `end_entity` chains to one of the given certificates, with no name constraints anywhere in the chain.
    fn is_signed_by_given(&self, end_entity: &CertificateDer, chain: &[CertificateDer], now: UnixTime) -> bool {
        let verify = |parsed| {
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.unconstrained, chain, now, self.algorithms.all)
        };
        chain.iter().all(is_unconstrained) && ParsedCertificate::try_from(end_entity).and_then(verify).is_ok()
    }
}

impl ServerCertVerifier for CaFileVerifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer,
        chain: &[CertificateDer],
        host: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Err(refusal) = self.standard.verify_server_cert(end_entity, chain, host, ocsp, now) else {
            return Ok(ServerCertVerified::assertion());
        };
        let Ok(certificate) = Certificate::from_der(end_entity) else { return Err(refusal) };
        let fields = certificate.tbs_certificate();
        let has_names = has_alternative_names(fields);
        if self.is_given(end_entity) {
            check_dates(fields, now)?;
            check_purpose(fields)?;
        } else if has_names || !self.is_signed_by_given(end_entity, chain, now) {
            return Err(refusal);
        }
        if has_names {
            verify_server_name(&ParsedCertificate::try_from(end_entity)?, host)?;
        } else {
            check_common_name(fields, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(key) = key_of_version_1(certificate) else {
            return self.standard.verify_tls12_signature(message, certificate, signed);
        };
        let key = webpki::RawPublicKeyEntity::try_from(&key).map_err(|_| CertificateError::BadEncoding)?;
        let of_scheme = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        of_scheme
            .flat_map(|(_, algorithms)| *algorithms)
            .find_map(|algorithm| key.verify_signature(*algorithm, message, signed.signature()).ok())
            .map(|()| HandshakeSignatureValid::assertion())
            .ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match key_of_version_1(certificate) {
            Some(key) => verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms),
            None => self.standard.verify_tls13_signature(message, certificate, signed),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.standard.supported_verify_schemes()
    }
}

/// The public key of `certificate`, if it is of X.509 version 1. `openssl x509 -req` makes such certificates, and
/// rustls cannot read their keys.
fn key_of_version_1(certificate: &CertificateDer) -> Option<SubjectPublicKeyInfoDer<'static>> {
    let certificate = Certificate::from_der(certificate).ok()?;
    let fields = Some(certificate.tbs_certificate()).filter(|fields| fields.version() == x509_cert::Version::V1)?;
    fields.subject_public_key_info().to_der().ok().map(Into::into)
}

/// Whether `certificate` can be parsed and has no name constraints.
fn is_unconstrained(certificate: &CertificateDer) -> bool {
    Certificate::from_der(certificate)
        .is_ok_and(|parsed| matches!(parsed.tbs_certificate().get_extension::<NameConstraints>(), Ok(None)))
}

/// Whether the certificate names a host in its alternative names. An extension that cannot be read counts as naming
/// one, so that the common name cannot overrule it.
fn has_alternative_names(fields: &TbsCertificate) -> bool {
    let is_host = |name: &GeneralName| matches!(name, GeneralName::DnsName(_) | GeneralName::IpAddress(_));
    match fields.get_extension::<SubjectAltName>() {
        Ok(extension) => extension.is_some_and(|(_, names)| names.0.iter().any(is_host)),
        Err(_) => true,
    }
}

fn check_dates(fields: &TbsCertificate, now: UnixTime) -> Result<(), CertificateError> {
    let not_before = UnixTime::since_unix_epoch(fields.validity().not_before.to_unix_duration());
    let not_after = UnixTime::since_unix_epoch(fields.validity().not_after.to_unix_duration());
    if now < not_before {
        return Err(CertificateError::NotValidYetContext { time: now, not_before });
    }
    if now > not_after {
        return Err(CertificateError::ExpiredContext { time: now, not_after });
    }
    Ok(())
}

fn check_purpose(fields: &TbsCertificate) -> Result<(), CertificateError> {
    match fields.get_extension::<ExtendedKeyUsage>() {
        Ok(None) => Ok(()),
        Ok(Some((_, purposes))) if purposes.0.contains(&ID_KP_SERVER_AUTH) => Ok(()),
        _ => Err(CertificateError::InvalidPurpose),
    }
}

fn check_common_name(fields: &TbsCertificate, host: &ServerName) -> Result<(), CertificateError> {
    let name = fields.subject().common_name().ok().flatten().map(|name| name.value().into_owned());
    if name.as_ref().is_some_and(|name| covers(name, host)) {
        return Ok(());
    }
    Err(CertificateError::NotValidForNameContext { expected: host.to_owned(), presented: name.into_iter().collect() })
}

/// Whether `common_name` matches `host`. A leading `*` stands for exactly one label, and must be followed by at least
/// two.
fn covers(common_name: &str, host: &ServerName) -> bool {
    let text = host.to_str();
    let text = text.trim_end_matches('.');
    match (common_name.strip_prefix("*."), host) {
        (Some(domain), ServerName::DnsName(_)) => {
            domain.contains('.') && text.split_once('.').is_some_and(|(_, rest)| rest.eq_ignore_ascii_case(domain))
        }
        _ => common_name.eq_ignore_ascii_case(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_common_name_covers_its_own_host_and_a_wildcard_one_label() {
        for (name, host, is_covered) in [
            ("RM.example.com", "rm.example.com.", true),
            ("10.0.0.1", "10.0.0.1", true),
            ("*.example.com", "rm.example.com", true),
            ("*.example.com", "a.rm.example.com", false),
            ("*.example.com", "example.com", false),
            ("*.com", "example.com", false),
            ("*.0.0.1", "10.0.0.1", false),
            ("rm", "rm.example.com", false),
        ] {
            assert_eq!(covers(name, &host.try_into().unwrap()), is_covered, "{name} for {host}");
        }
    }
}
