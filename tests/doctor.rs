//! `gloudsim doctor`, on this machine and on a cluster of local agents.

mod common;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Child, Stdio};

use common::{fail, gloudsim, succeed};
use serde_json::Value;
use tempfile::{TempDir, tempdir};

/// A folder with a scenario of the native back end and two stores, `a` and `b`.
fn testbed() -> TempDir {
    let dir = tempdir().unwrap();
    let mut scenario = "checkpoint.backend = 'native'\ncluster.vms = 3\n".to_owned();
    for name in ["a", "b"] {
        fs::create_dir(dir.path().join(name)).unwrap();
        scenario += &format!("[[stores]]\nname = '{name}'\npath = '{}'\n", dir.path().join(name).display());
    }
    fs::write(dir.path().join("s.toml"), scenario).unwrap();
    dir
}

/// The doctor's findings, once it has ended with `status`.
fn doctor(dir: &Path, args: &str, status: i32) -> Vec<Value> {
    let output = gloudsim(dir, &format!("doctor --json {args}")).output().unwrap();
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert_eq!(output.status.code(), Some(status), "{stdout}{stderr}");
    let findings = serde_json::from_str::<Value>(&stdout).unwrap()["checks"].as_array().unwrap().clone();
    assert!(findings.iter().all(|finding| (finding["verdict"] == "ok") == finding["fix"].is_null()), "{stdout}");
    findings
}

/// Each finding of `check`, as one line.
fn lines(findings: &[Value], check: &str) -> Vec<String> {
    let line =
        |finding: &Value| ["verdict", "detail", "fix"].map(|key| finding[key].as_str().unwrap_or("")).join(" | ");
    findings.iter().filter(|finding| finding["check"] == check).map(line).collect()
}

#[track_caller]
fn expect(findings: &[Value], check: &str, verdict: &str, words: &str) {
    let found = lines(findings, check);
    assert!(found.iter().any(|line| line.starts_with(verdict) && line.contains(words)), "{findings:#?}");
}

struct Agents(Vec<Child>);

impl Agents {
    /// Agents that wait for a master at `master.sock`: two on one host, and the third on another.
    fn start(dir: &Path, count: usize) -> Agents {
        let start = |index: usize| {
            let args =
                format!("agent --master unix:master.sock --name vm{index} --host h{} --work-dir w{index}", index / 2);
            gloudsim(dir, &args).stderr(Stdio::null()).spawn().unwrap()
        };
        Agents((0..count).map(start).collect())
    }
}

impl Drop for Agents {
    fn drop(&mut self) {
        for agent in &mut self.0 {
            agent.kill().and_then(|()| agent.wait()).unwrap();
        }
    }
}

#[test]
fn a_sound_machine_passes_and_nothing_is_left() {
    let dir = testbed();
    fs::create_dir(dir.path().join("work")).unwrap();
    let findings = doctor(dir.path(), "s.toml --work-dir work", 0);
    expect(&findings, "back end native", "ok", "restored");
    expect(&findings, "store b", "ok", "read back");
    for folder in ["a", "b", "work"] {
        assert_eq!(fs::read_dir(dir.path().join(folder)).unwrap().count(), 0, "{folder}");
    }
    assert!(succeed(&mut gloudsim(dir.path(), "doctor s.toml")).contains("ok       store a"));
}

#[test]
fn a_missing_criu_fails_only_whoever_asked_for_it() {
    let dir = tempdir().unwrap();
    let findings = doctor(dir.path(), "--set checkpoint.criu=/no/criu", 0);
    expect(&findings, "back end criu", "warning", "apt install criu");
    expect(&findings, "back end native", "ok", "will use this");
    let findings = doctor(dir.path(), "--set checkpoint.criu=/no/criu --set checkpoint.backend=criu", 1);
    expect(&findings, "back end criu", "failed", "apt install criu");
}

#[test]
fn a_missing_store_and_a_failed_mount_are_told_apart() {
    let dir = testbed();
    fs::remove_dir(dir.path().join("a")).unwrap();
    let scenario = fs::read_to_string(dir.path().join("s.toml")).unwrap();
    fs::write(dir.path().join("s.toml"), scenario + "nfs = true\n").unwrap();
    let findings = doctor(dir.path(), "s.toml", 1);
    expect(&findings, "store a", "failed", "a folder that you may write to");
    expect(&findings, "store b", "failed", "not on NFS");
}

#[test]
fn certificates_are_tried_against_each_other() {
    let dir = testbed();
    let path = |name: &str| dir.path().join(name);
    succeed(&mut gloudsim(dir.path(), "certs --out ours"));
    succeed(&mut gloudsim(dir.path(), "certs --out theirs"));
    expect(&doctor(dir.path(), "s.toml --tls ours", 0), "certificates", "ok", "accept each other");

    fs::set_permissions(path("ours/agent.key"), fs::Permissions::from_mode(0o644)).unwrap();
    expect(&doctor(dir.path(), "s.toml --tls ours", 0), "certificates", "warning", "chmod 600");

    for name in ["agent.pem", "agent.key"] {
        fs::copy(path("theirs").join(name), path("ours").join(name)).unwrap();
    }
    expect(&doctor(dir.path(), "s.toml --tls ours", 1), "certificates", "failed", "gloudsim certs");
    expect(&doctor(dir.path(), "s.toml --tls nowhere", 1), "certificates", "failed", "ca.pem");
}

#[test]
fn every_vm_has_a_checkpoint_restored_on_another_host() {
    let dir = testbed();
    let _agents = Agents::start(dir.path(), 3);
    let trials = lines(&doctor(dir.path(), "s.toml --listen unix:master.sock", 0), "checkpoint");
    assert_eq!(trials.len(), 3);
    let tried = |from: &str, to: &str| trials.iter().any(|line| line.contains(from) && line.contains(to));
    assert!(tried("vm0 saved", "vm2 restored") && tried("vm1 saved", "vm2 restored"), "{trials:#?}");
    assert!(tried("vm2 saved", "restored") && !tried("vm2 saved", "vm2 restored"), "{trials:#?}");
    assert!(tried("store a", "ok") && tried("store b", "ok"), "{trials:#?}");
    assert_eq!(fs::read_dir(dir.path().join("a")).unwrap().count(), 0);
}

#[test]
fn a_store_that_is_not_shared_is_found() {
    let dir = tempdir().unwrap();
    // To each agent this is its own folder, as the mount point of a failed mount is.
    let scenario = "checkpoint.backend = 'native'\ncluster.vms = 2\n[[stores]]\nname = 'a'\npath = '/proc/self/cwd'\n";
    fs::write(dir.path().join("s.toml"), scenario).unwrap();
    let start = |name: &str| {
        fs::create_dir(dir.path().join(name)).unwrap();
        let args = format!("agent --master unix:../master.sock --name {name} --work-dir work");
        gloudsim(&dir.path().join(name), &args).stderr(Stdio::null()).spawn().unwrap()
    };
    let _agents = Agents(vec![start("left"), start("right")]);
    let findings = doctor(dir.path(), "s.toml --listen unix:master.sock", 1);
    expect(&findings, "checkpoint", "failed", "right could not restore it");
    expect(&findings, "checkpoint", "failed", "mount the same export");
}

#[test]
fn missing_agents_are_counted() {
    let dir = testbed();
    expect(&doctor(dir.path(), "s.toml --listen unix:master.sock --wait-s 1", 1), "agents", "failed", "3 of 3");
    assert!(fail(&mut gloudsim(dir.path(), "doctor --listen unix:other.sock"), 2).contains("[[stores]]"));
}
