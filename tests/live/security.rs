//! Who may join a master.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::common::{fail, succeed};
use crate::testbed::{ENDLESS, Testbed};

fn mode(path: impl AsRef<std::path::Path>) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[test]
fn certificates_are_private_and_not_replaced_unasked() {
    let bed = Testbed::new("");
    succeed(&mut bed.command("certs --out tls"));
    let key = fs::read(bed.path("tls/agent.key")).unwrap();
    assert_eq!((mode(bed.path("tls/agent.key")), mode(bed.path("tls/master.key"))), (0o600, 0o600));
    assert!(fail(&mut bed.command("certs --out tls"), 2).contains("--force"));
    assert_eq!(fs::read(bed.path("tls/agent.key")).unwrap(), key);
}

#[test]
fn a_master_listens_beyond_loopback_only_with_tls() {
    let bed = Testbed::new(ENDLESS);
    // An address for documentation, which no machine has.
    assert!(bed.start("master scenario.toml --out OUT --listen 192.0.2.1").ends(2).contains("only with --tls"));
    assert!(bed.start("master scenario.toml --out OUT --listen 127.0.0.1:0 --tls absent").ends(2).contains("ca.pem"));
    assert!(!bed.out.exists());
}

#[test]
fn a_local_run_has_a_socket_that_only_its_user_can_reach() {
    let bed = Testbed::new(ENDLESS);
    let run = bed.run("");
    bed.vms_are(&[("up", 2), ("up", 2)]);
    let socket = std::path::PathBuf::from(fs::read_to_string(bed.out.join("state/socket")).unwrap());
    assert_eq!(mode(socket.parent().unwrap()), 0o700);
    run.interrupt();
}

#[test]
fn peers_without_the_right_certificate_are_refused_with_the_reason() {
    let bed = Testbed::new("a,0.1,1,\n");
    for folder in ["ours", "theirs", "mixed"] {
        succeed(&mut bed.command(&format!("certs --out {folder}")));
    }
    fs::copy(bed.path("ours/ca.pem"), bed.path("mixed/ca.pem")).unwrap();
    let (master, address) = bed.master("--tls ours --set cluster.vms=1");
    let ask = |tls: &str| bed.command(&format!("status {address} {tls}"));
    for (tls, reason) in [("--tls theirs", "UnknownIssuer"), ("--tls mixed", "UnknownCA"), ("", "--tls")] {
        let said = fail(&mut ask(tls), 1);
        assert!(said.contains(reason), "{said}");
    }
    master.says("refused 127.0.0.1: invalid peer certificate: UnknownIssuer");
    assert!(succeed(&mut ask("--tls ours")).contains("Waiting for 1 of 1 agents"));
    let _agent = bed.agent("one", &format!("{address} --tls ours"));
    master.ends(0);
    assert_eq!(bed.results().column("state"), ["finished"]);
}

#[test]
fn a_second_agent_of_one_name_is_refused() {
    let bed = Testbed::new(ENDLESS);
    let (master, address) = bed.master("--set cluster.vms=1");
    let _first = bed.agent("one", &address);
    bed.vms_are(&[("up", 4)]);
    let twin = bed.start(&format!("agent --once --name one --work-dir twin --master {address}"));
    assert!(twin.ends(1).contains("another agent of this name"));
    master.interrupt();
    assert_eq!(bed.results().faults(), [""; 0]);
}
