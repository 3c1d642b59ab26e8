//! Compiles the task's program, which the library embeds. Cargo cannot make one crate depend on another's executable.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=program");
    println!("cargo::rerun-if-changed=src/protocol.rs");
    let freestanding = "-Crelocation-model=static -Clink-arg=-static -Clink-arg=-nostdlib -Clink-arg=-Wl,-z,norelro";
    compile("static", freestanding);
    compile("dynamic", "-Clink-arg=-nostartfiles -Clink-arg=-Wl,--no-as-needed -Clink-arg=-lc");
}

fn compile(name: &str, flags: &str) {
    let variable = |name| env::var(name).expect("Cargo sets this for build scripts");
    let executable = Path::new(&variable("OUT_DIR")).join(name);
    // The commands that start no task can still be built for other processors.
    if variable("CARGO_CFG_TARGET_ARCH") != "x86_64" {
        return std::fs::write(executable, "").expect("the output folder takes files");
    }
    // The wrapper is how `cargo clippy` gets to see the program.
    let wrapper = env::var("RUSTC_WORKSPACE_WRAPPER").ok().filter(|wrapper| !wrapper.is_empty());
    let mut words = wrapper.into_iter().chain([variable("RUSTC")]);
    let mut rustc = Command::new(words.next().expect("there is a compiler"));
    rustc
        .args(words)
        .args(["program/main.rs", "--crate-name=gloudsim_task", "--edition=2024", "--target", &variable("TARGET")])
        .args(["-Copt-level=2", "-Cpanic=abort", "-Clto", "-Cstrip=symbols", "-Clink-arg=-Wl,--build-id"])
        .args(flags.split(' '))
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .arg("-o")
        .arg(executable);
    assert!(rustc.status().expect("rustc runs").success(), "{rustc:?} failed");
}
