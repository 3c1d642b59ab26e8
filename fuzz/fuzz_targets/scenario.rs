//! Scenario files with their overrides, parted at form feeds, and cost files.

#![no_main]

// The scenario's reader is part of the command, which is not a library.
#[allow(dead_code)]
#[path = "../../src/exit.rs"]
mod exit;
#[path = "../../src/inputs/scenario_file.rs"]
mod scenario_file;

fn read_text(path: &std::path::Path) -> anyhow::Result<String> {
    Ok(std::fs::read_to_string(path)?)
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (folder, mut parts) = (gloudsim_fuzz::scratch(), input.split('\x0c'));
    let (path, text) = (folder.path().join("s.toml"), parts.next().unwrap_or_default());
    std::fs::write(&path, text).unwrap();
    match scenario_file::load_scenario(Some(&path), &parts.map(String::from).collect::<Vec<_>>()) {
        Ok(scenario) => assert_eq!(toml::from_str(&toml::to_string(&scenario).unwrap()), Ok(scenario)),
        Err(error) => assert!(error.is::<exit::BadInput>(), "{error}"),
    }
    if let Ok(profile) = gloudsim_sim::Profile::parse(text) {
        [0, 1, 1 << 20]
            .into_iter()
            .for_each(|size| _ = profile.shared.operation.at(gloudsim_engine::Memory::whole(size)));
    }
});
