//! The check of a folder of certificates.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use gloudsim_proto::server::{Incoming, Server};
use gloudsim_proto::status::Status;
use gloudsim_proto::{Address, Dialler, Listener};

use super::Finding;

const CHECK: &str = "certificates";

/// Connects with the certificates in `folder`, if it has the master's too. An agent's alone can only be read.
pub async fn examine(folder: &Path) -> Finding {
    if !folder.is_dir() {
        let problem = format!("{} is not a folder with ca.pem in it", folder.display());
        return Finding::failed(CHECK, problem, "give --tls the folder that `gloudsim certs` made");
    }
    let loopback = Address::Tcp("127.0.0.1".into(), 0);
    let tried = if folder.join("master.pem").exists() {
        connect(&loopback, folder).await.map(|()| "the master's and the agents' accept each other")
    } else {
        Dialler::new(&loopback, Some(folder)).map(|_| "an agent's certificate and key can be read").map_err(Into::into)
    };
    let is_open = |key: &&str| folder.join(key).metadata().is_ok_and(|file| file.permissions().mode() & 0o077 != 0);
    match (tried, ["master.key", "agent.key"].into_iter().find(is_open)) {
        (Err(error), _) => {
            Finding::failed(CHECK, error, "make new ones with `gloudsim certs --force` on the master, and deploy them")
        }
        (Ok(_), Some(key)) => Finding::warning(CHECK, format!("other users can read {key}"), "chmod 600 the keys"),
        (Ok(detail), None) => Finding::ok(CHECK, detail),
    }
}

/// Makes one call over mutual TLS, to a server of our own.
async fn connect(loopback: &Address, folder: &Path) -> anyhow::Result<()> {
    let listener = Listener::bind(loopback, Some(folder))?;
    let dialler = Dialler::new(listener.address(), Some(folder))?;
    let mut server = Server::start(vec![listener], Duration::from_secs(10));
    tokio::spawn(async move {
        while let Some(incoming) = server.incoming.recv().await {
            if let Incoming::Status(reply) = incoming {
                drop(reply.send(Status { run: "doctor".into(), backend: None, waiting_for: None, scheduler: None }));
            }
        }
        drop(server);
    });
    dialler.status().await?;
    Ok(())
}
