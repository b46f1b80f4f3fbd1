//! The mock's side of TLS.

use std::net::TcpStream;
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

/// A server's certificate and key.
pub struct Identity {
    /// What a client must trust.
    pub authority_pem: String,
    certificate: CertificateDer<'static>,
    key: Vec<u8>,
}

fn authority(names: &[&str]) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::new(names.iter().map(ToString::to_string).collect::<Vec<_>>()).unwrap();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "test authority");
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

impl Identity {
    pub fn issued_for(name: &str) -> Self {
        let (issuer, key) = (authority(&[]), KeyPair::generate().unwrap());
        let certificate = CertificateParams::new([name.to_string()]).unwrap().signed_by(&key, &issuer).unwrap();
        Self { authority_pem: issuer.pem(), certificate: certificate.der().clone(), key: key.serialize_der() }
    }

    /// Its own authority, as `openssl req -x509` makes them.
    pub fn self_signed(name: &str) -> Self {
        let own = authority(&[name]);
        Self { authority_pem: own.pem(), certificate: own.der().clone(), key: own.key().serialize_der() }
    }

    pub(crate) fn server_config(&self, protocols: &[&[u8]]) -> Arc<ServerConfig> {
        #[expect(deprecated, reason = "only for lacking post-quantum key exchange; the alternative needs CMake")]
        let builder = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let mut config = builder
            .with_single_cert(vec![self.certificate.clone()], PrivatePkcs8KeyDer::from(self.key.clone()).into())
            .unwrap();
        config.alpn_protocols = protocols.iter().map(|name| name.to_vec()).collect();
        config.into()
    }
}

pub(crate) fn accept(config: Arc<ServerConfig>, socket: &TcpStream) -> StreamOwned<ServerConnection, &TcpStream> {
    StreamOwned::new(ServerConnection::new(config).unwrap(), socket)
}
