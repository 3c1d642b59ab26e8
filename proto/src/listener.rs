//! The master's sockets.

use std::io;
use std::net::ToSocketAddrs;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket, TcpStream, UnixListener};
use tokio::sync::mpsc;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::{UnboundedReceiverStream, UnixListenerStream};

use crate::Address;
use crate::server::{Incoming, Service};
use crate::tls::{self, TlsError};

/// How many connections may wait to be accepted: a whole cluster dials at once.
const BACKLOG: u32 = 4096;

/// How long a peer may take over its TLS handshake.
const HANDSHAKE: Duration = Duration::from_secs(30);

/// Why the master cannot listen.
#[derive(Debug, thiserror::Error)]
pub enum ListenError {
    /// The address can be reached from other machines, and there are no certificates.
    #[error("{0} is beyond loopback, where the master listens only with --tls DIR; `gloudsim certs` makes that folder")]
    Unprotected(Address),
    /// The certificates cannot be used.
    #[error(transparent)]
    Tls(#[from] TlsError),
    /// The system refused.
    #[error("cannot listen on {0}: {1}")]
    Io(Address, io::Error),
}

/// A bound socket.
pub struct Listener {
    socket: Socket,
    address: Address,
}

enum Socket {
    Unix(UnixListener),
    Tcp(TcpListener, Option<TlsAcceptor>),
}

impl Listener {
    /// Binds `address`, which must be on loopback unless `tls` names a folder of certificates. It needs a tokio
    /// runtime.
    pub fn bind(address: &Address, tls: Option<&Path>) -> Result<Listener, ListenError> {
        let failed = |error| ListenError::Io(address.clone(), error);
        let host = match (address, tls) {
            (Address::Unix(_), Some(dir)) => Err(TlsError::new(dir, "a Unix socket takes no certificates"))?,
            (Address::Unix(path), None) => {
                remove_if_stale(path).map_err(failed)?;
                let socket = Socket::Unix(UnixListener::bind(path).map_err(failed)?);
                return Ok(Listener { socket, address: address.clone() });
            }
            (Address::Tcp(host, _), _) => host,
        };
        let resolved = address.to_string().to_socket_addrs().map_err(failed)?.next();
        let resolved = resolved.ok_or_else(|| failed(io::ErrorKind::AddrNotAvailable.into()))?;
        if tls.is_none() && !resolved.ip().is_loopback() {
            return Err(ListenError::Unprotected(address.clone()));
        }
        let acceptor = tls.map(tls::server).transpose()?;
        let listen = || {
            let socket = if resolved.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            // A master that resumes takes the port at once.
            socket.set_reuseaddr(true)?;
            socket.bind(resolved)?;
            socket.listen(BACKLOG)
        };
        let listener = listen().map_err(failed)?;
        let address = Address::Tcp(host.clone(), listener.local_addr().map_err(failed)?.port());
        Ok(Listener { socket: Socket::Tcp(listener, acceptor), address })
    }

    /// Where it listens, with the port that the system chose for port 0.
    pub fn address(&self) -> &Address {
        &self.address
    }

    pub(crate) async fn serve(self, service: Service) {
        match self.socket {
            Socket::Unix(listener) => {
                service.serve(UnixListenerStream::new(listener).then(pace).filter_map(|stream| stream)).await;
            }
            Socket::Tcp(listener, None) => {
                let (accepted, streams) = mpsc::unbounded_channel();
                let accept = accept(listener, |stream, _| drop(accepted.send(stream)));
                tokio::join!(accept, service.serve(UnboundedReceiverStream::new(streams)));
            }
            Socket::Tcp(listener, Some(acceptor)) => {
                let (accepted, streams) = mpsc::unbounded_channel();
                let accept = accept(listener, |stream, peer| {
                    let (acceptor, accepted, service) = (acceptor.clone(), accepted.clone(), service.clone());
                    tokio::spawn(async move {
                        match handshake(acceptor, stream).await {
                            Ok(stream) => drop(accepted.send(stream)),
                            Err(reason) => service.tell(Incoming::Refused(format!("{peer}: {reason}"))).await,
                        }
                    });
                });
                tokio::join!(accept, service.clone().serve(UnboundedReceiverStream::new(streams)));
            }
        }
    }
}

/// Removes a socket that nobody listens on, such as an earlier master's.
fn remove_if_stale(path: &Path) -> io::Result<()> {
    let is_socket = path.symlink_metadata().is_ok_and(|file| file.file_type().is_socket());
    if is_socket && UnixStream::connect(path).is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused) {
        std::fs::remove_file(path)?;
    }
    Ok(())
}

/// Waits after a failed accept: what caused it, such as a want of descriptors, does not pass at once.
async fn pace<T>(accepted: io::Result<T>) -> Option<T> {
    if accepted.is_err() {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    accepted.ok()
}

async fn accept(listener: TcpListener, mut take: impl FnMut(TcpStream, std::net::IpAddr)) {
    loop {
        if let Some((stream, peer)) = pace(listener.accept().await).await
            && stream.set_nodelay(true).is_ok()
        {
            take(stream, peer.ip());
        }
    }
}

async fn handshake(acceptor: TlsAcceptor, stream: TcpStream) -> Result<TlsStream<TcpStream>, String> {
    let (error, mut stream) = match tokio::time::timeout(HANDSHAKE, acceptor.accept(stream).into_fallible()).await {
        Ok(Ok(stream)) => return Ok(stream),
        Ok(Err(failure)) => failure,
        Err(_) => return Err("it did not finish the TLS handshake".into()),
    };
    // Closing with unread bytes would reset the connection, and the peer might never read the alert that says why.
    let linger = async {
        stream.shutdown().await?;
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
    };
    drop(tokio::time::timeout(Duration::from_secs(1), linger).await);
    Err(format!("{error}; it needs --tls with the certificates that were made with the master's"))
}
