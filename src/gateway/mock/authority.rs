//! A certificate authority that lasts for one run. Its key is dropped once it has signed, and is never written anywhere.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
    PublicKeyData,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use sha2::{Digest, Sha256};
use tokio_rustls::TlsAcceptor;

use crate::gateway::upstream::tls_provider;
use crate::support::diagnostic::Diagnostic;

pub struct Authority {
    /// In PEM, for the sandbox to trust.
    pub certificate: String,
    /// Of the server's key, as Chromium takes it.
    pub key_hash: String,
    pub(super) acceptor: TlsAcceptor,
}

impl Authority {
    /// It signs one certificate, for these names.
    pub fn new(names: Vec<String>) -> Result<Self, Diagnostic> {
        Self::make(names).map_err(|error| Diagnostic::machine(format!("cannot make the mocks' certificate: {error}")))
    }

    fn make(names: Vec<String>) -> Result<Self, Box<dyn std::error::Error>> {
        let (own_key, server_key) = (KeyPair::generate()?, KeyPair::generate()?);
        let mut own = CertificateParams::default();
        own.distinguished_name.push(DnType::CommonName, "dsh-test mock authority");
        own.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        own.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let certificate = own.self_signed(&own_key)?.pem();

        let mut server = CertificateParams::new(names)?;
        server.distinguished_name.push(DnType::CommonName, "dsh-test mock");
        // Python refuses a certificate without it.
        server.use_authority_key_identifier_extension = true;
        server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let chain = vec![server.signed_by(&server_key, &Issuer::new(own, own_key))?.der().clone()];
        let config = ServerConfig::builder_with_provider(Arc::new(tls_provider()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, PrivatePkcs8KeyDer::from(server_key.serialize_der()).into())?;
        let key_hash = BASE64_STANDARD.encode(Sha256::digest(server_key.subject_public_key_info()));
        Ok(Self { certificate, key_hash, acceptor: TlsAcceptor::from(Arc::new(config)) })
    }
}
