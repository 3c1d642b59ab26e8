//! Mutual TLS, from a folder of certificates.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig, crypto, version};
use tonic::transport::{Certificate, ClientTlsConfig, Identity};

/// The name in the master's certificate. Agents check this and not the address that they dial, so a master can move.
const MASTER_NAME: &str = "master.gloudsim.internal";

/// Why a folder of certificates cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}; `gloudsim certs` makes the folder that --tls takes", path.display())]
pub struct TlsError {
    path: PathBuf,
    problem: String,
}

impl TlsError {
    pub(crate) fn new(path: &Path, problem: impl ToString) -> TlsError {
        TlsError { path: path.into(), problem: problem.to_string() }
    }
}

fn read(dir: &Path, name: &str) -> Result<Vec<u8>, TlsError> {
    let path = dir.join(name);
    std::fs::read(&path).map_err(|error| TlsError::new(&path, error))
}

/// The settings of an agent, or of `gloudsim status`: from `ca.pem`, `agent.pem` and `agent.key`.
pub(crate) fn client(dir: &Path) -> Result<ClientTlsConfig, TlsError> {
    let authority = Certificate::from_pem(read(dir, "ca.pem")?);
    let identity = Identity::from_pem(read(dir, "agent.pem")?, read(dir, "agent.key")?);
    Ok(ClientTlsConfig::new().domain_name(MASTER_NAME).ca_certificate(authority).identity(identity))
}

fn parse<T: PemObject>(dir: &Path, name: &str) -> Result<T, TlsError> {
    T::from_pem_slice(&read(dir, name)?).map_err(|error| TlsError::new(&dir.join(name), error))
}

/// The master's settings: from `ca.pem`, `master.pem` and `master.key`. Every peer must show a certificate.
pub(crate) fn server(dir: &Path) -> Result<TlsAcceptor, TlsError> {
    let authority: CertificateDer = parse(dir, "ca.pem")?;
    let (certificate, key): (CertificateDer, PrivateKeyDer) = (parse(dir, "master.pem")?, parse(dir, "master.key")?);
    let configure = || -> Result<ServerConfig, Box<dyn std::error::Error>> {
        #[allow(deprecated, reason = "for want of post-quantum key exchange; agents, through tonic, use ring too")]
        let provider = Arc::new(crypto::ring::default_provider());
        let mut roots = RootCertStore::empty();
        roots.add(authority)?;
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build()?;
        let builder = ServerConfig::builder_with_provider(provider).with_protocol_versions(&[&version::TLS13])?;
        Ok(builder.with_client_cert_verifier(verifier).with_single_cert(vec![certificate], key)?)
    };
    let mut config = configure().map_err(|error| TlsError::new(dir, error))?;
    config.alpn_protocols = vec![b"h2".into()];
    Ok(Arc::new(config).into())
}

/// One file of a folder of certificates.
#[derive(Debug)]
pub struct Pem {
    /// Its name.
    pub name: &'static str,
    /// Its content.
    pub text: String,
    /// Whether it is a private key.
    pub secret: bool,
}

/// Makes an authority, and from it the master's certificate and the agents', valid for `valid` from now.
///
/// The authority's key is thrown away, so nobody can add to them. They are valid from 1975, so that a VM whose clock is
/// behind accepts them.
pub fn generate(valid: std::time::Duration) -> Result<[Pem; 5], rcgen::Error> {
    let expiry = (std::time::SystemTime::now() + valid).into();
    let params = |common_name: &str, names: &[String]| {
        let mut params = CertificateParams::new(names)?;
        params.distinguished_name.push(DnType::CommonName, common_name);
        params.not_after = expiry;
        Ok::<_, rcgen::Error>(params)
    };
    // A name of its own lets a peer of another testbed be told "unknown issuer" and not "bad signature".
    let key = KeyPair::generate()?;
    let tag: String = key.public_key_raw()[1..5].iter().map(|byte| format!("{byte:02x}")).collect();
    let mut authority = params(&format!("GloudSim testbed {tag}"), &[])?;
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority = CertifiedIssuer::self_signed(authority, key)?;
    // Each serves one purpose, so an agent's key cannot stand in for the master's.
    let issue = |mut params: CertificateParams, purpose| {
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![purpose];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        Ok::<_, rcgen::Error>((params.signed_by(&key, &authority)?.pem(), key.serialize_pem()))
    };
    let master = issue(params("GloudSim master", &[MASTER_NAME.into()])?, ExtendedKeyUsagePurpose::ServerAuth)?;
    let agent = issue(params("GloudSim agent", &[])?, ExtendedKeyUsagePurpose::ClientAuth)?;
    Ok([
        Pem { name: "ca.pem", text: authority.pem(), secret: false },
        Pem { name: "master.pem", text: master.0, secret: false },
        Pem { name: "master.key", text: master.1, secret: true },
        Pem { name: "agent.pem", text: agent.0, secret: false },
        Pem { name: "agent.key", text: agent.1, secret: true },
    ])
}
