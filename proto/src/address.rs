//! Where a master listens.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use tonic::transport::Uri;

/// The port of an address that names none.
pub const DEFAULT_PORT: u16 = 7420;

/// `unix:PATH`, or `HOST:PORT`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// A Unix socket.
    Unix(PathBuf),
    /// A host's name or address, with an IPv6 address in brackets, and a port.
    Tcp(String, u16),
}

/// Text that is no [`Address`].
#[derive(Debug, thiserror::Error)]
#[error("expected HOST, HOST:PORT or unix:PATH, such as 10.0.0.1:{DEFAULT_PORT}")]
pub struct AddressError;

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Address, AddressError> {
        if let Some(path) = text.strip_prefix("unix:") {
            return if path.is_empty() { Err(AddressError) } else { Ok(Address::Unix(path.into())) };
        }
        let uri: Uri = format!("http://{text}").parse().map_err(|_| AddressError)?;
        let host = uri.host().filter(|host| !host.is_empty()).ok_or(AddressError)?;
        let port = match text.strip_prefix(host).ok_or(AddressError)? {
            "" => DEFAULT_PORT,
            rest => rest.strip_prefix(':').and_then(|port| port.parse().ok()).ok_or(AddressError)?,
        };
        Ok(Address::Tcp(host.into(), port))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Address::Unix(path) => write!(f, "unix:{}", path.display()),
            Address::Tcp(host, port) => write!(f, "{host}:{port}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_or_refused() {
        for text in ["unix:/tmp/a b", "master:1", "[::1]:80", "127.0.0.1:0"] {
            assert_eq!(text.parse::<Address>().unwrap().to_string(), text);
        }
        assert_eq!("master".parse::<Address>().unwrap(), Address::Tcp("master".into(), DEFAULT_PORT));
        for text in ["", "unix:", ":80", "a:b", "a:99999", "http://a:1", "a:1/b", "u@a:1", "::1"] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }
}
