//! Mutual TLS, from a folder of certificates.

use std::path::{Path, PathBuf};

use tonic::transport::{Certificate, ClientTlsConfig, Identity};

/// The name in the master's certificate. Agents check this and not the address that they dial, so a master can move.
pub const MASTER_NAME: &str = "master.gloudsim.internal";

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
