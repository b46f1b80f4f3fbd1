//! Which servers are trusted over TLS.

use std::path::Path;
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{AlertDescription, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tailmark_core::{ErrorKind, Failure};
use tailmark_util::file::{FileError, read_text};

use super::{SetupError, http2};
use crate::decode::NEEDS_HTTP2;

pub(super) fn config(ca_file: Option<&Path>, insecure: bool, http2: bool) -> Result<Arc<ClientConfig>, SetupError> {
    #[expect(deprecated, reason = "only for lacking post-quantum key exchange; the alternative needs CMake")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let own = ca_file.map(read_certificates).transpose().map_err(|error| SetupError(format!("--ca-file {error}")))?;
    let own = own.unwrap_or_default();
    let chains = if insecure {
        None
    } else {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs.into_iter().chain(own.clone()));
        let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build();
        Some(verifier.map_err(|_| SetupError("this machine trusts no certificates; give --ca-file".into()))?)
    };
    let trust = Trust { chains, own, algorithms: provider.signature_verification_algorithms };
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| SetupError(error.to_string()))?;
    let mut config = builder.dangerous().with_custom_certificate_verifier(Arc::new(trust)).with_no_client_auth();
    config.alpn_protocols = vec![if http2 { http2::ALPN } else { b"http/1.1" }.into()];
    Ok(Arc::new(config))
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, FileError> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(read_text(path)?.as_bytes()).collect();
    let advice = "holds no certificate in PEM form, which starts with -----BEGIN CERTIFICATE-----";
    found.ok().filter(|found| !found.is_empty()).ok_or_else(|| FileError::new(path, advice))
}

pub(super) fn failure(error: &Error, http2: bool, is_handshaking: bool) -> Failure {
    let advice = match error {
        Error::AlertReceived(AlertDescription::NoApplicationProtocol) => {
            return if http2 { http2::not_spoken() } else { Failure::new(ErrorKind::Protocol, NEEDS_HTTP2) };
        }
        Error::InvalidCertificate(_) => "; give its issuer with --ca-file, or skip the check with --insecure",
        Error::InvalidMessage(_) if is_handshaking => "; if the server does not speak TLS, use http:// in the URL",
        _ => "",
    };
    Failure::new(ErrorKind::Tls, format!("TLS failed: {error}{advice}"))
}

#[derive(Debug)]
struct Trust {
    /// `None` trusts every server.
    chains: Option<Arc<WebPkiServerVerifier>>,
    own: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match &self.chains {
            None => Ok(ServerCertVerified::assertion()),
            // `openssl req -x509` makes a certificate that is its own authority, which no chain may end in.
            Some(_) if self.own.iter().any(|own| own == shown) => {
                rustls::client::verify_server_name(&ParsedCertificate::try_from(shown)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            Some(chains) => chains.verify_server_cert(shown, intermediates, name, ocsp, now),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
