//! Scenario files and overrides, as users write them.

use crate::common::{fail, gloudsim, json, succeed};
use crate::folder;

#[test]
fn a_wrong_key_or_value_is_named_with_its_line() {
    for (scenario, message) in [
        ("[checkpoint]\npolcy = 'daly'", "s.toml:2: checkpoint.polcy: unknown key; did you mean `checkpoint.policy`?"),
        ("\n\nvms = 3", "s.toml:3: vms: unknown key; did you mean `cluster.vms`?"),
        ("[chekpoint]\npolicy = 'daly'", "did you mean `checkpoint`?"),
        ("[[stores]]\nname = 'a'\n[[stores]]\nname = 'b'\npth = 'x'", "s.toml:5: stores[1].pth: unknown key"),
        (
            "[checkpoint]\npolicy = 'yung'",
            "s.toml:2: checkpoint.policy: unknown choice `yung`, expected one of `young`",
        ),
        ("seed = 1\ndeadline_s = -5", "s.toml:2: deadline_s: expected a number that is not negative"),
        ("[workload]\ntime_scale = nan", "s.toml:2: workload.time_scale: expected a number above 0"),
        ("[cluster]\nvms = 'four'", "expected a whole number"),
        ("[checkpoint]\npolicy = 'fixed'", "s.toml:1: checkpoint.interval_s: the fixed policy needs this"),
        ("seed = 1\nSEED = 2", "it is given twice"),
        ("seed: 1", "s.toml:1: "),
    ] {
        let dir = folder(&[("s.toml", scenario)]);
        let error = fail(&mut gloudsim(dir.path(), "sim s.toml --workload w.csv --out out"), 2);
        assert!(error.contains(message), "{error}");
        assert!(!dir.path().join("out").exists());
    }
}

#[test]
fn a_wrong_override_is_quoted() {
    let dir = folder(&[]);
    for (setting, message) in [
        ("cluster.vm=3", "--set cluster.vm=3: unknown key; did you mean `cluster.vms`?"),
        ("cluster.vms=0", "--set cluster.vms=0: expected 1 to"),
        ("cluster.vms", "expected KEY=VALUE"),
        ("workload.jobs=3", "3 are wanted but 2 pass the filters"),
        ("checkpoint.incremental=true", "run `gloudsim calibrate`"),
    ] {
        let error = fail(&mut gloudsim(dir.path(), &format!("sim --workload w.csv --out out --set {setting}")), 2);
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn a_scenario_may_be_typed_in_any_case_and_saved_on_windows() {
    let clean = "[workload]\npath = '../w.csv'\npriorities = [0, 2]\n[scheduler]\nplacement = 'first-fit'\n";
    let typed = "\u{feff}[Workload]\r\n\r\nPath = '../w.csv'\r\n[SCHEDULER]\r\nPlacement = 'First_Fit'\r\n";
    let dir = folder(&[("in/clean.toml", clean), ("in/typed.toml", typed)]);
    succeed(&mut gloudsim(dir.path(), "sim in/clean.toml --out a"));
    succeed(&mut gloudsim(dir.path(), "sim in/typed.toml --out b --set workload.priorities=0,2"));
    let resolved = |out: &str| std::fs::read_to_string(dir.path().join(out).join("scenario.toml")).unwrap();
    assert_eq!(resolved("a"), resolved("b"));
}

#[test]
fn the_scenario_in_a_run_folder_repeats_the_run() {
    let dir = folder(&[]);
    let first = json(&mut gloudsim(
        dir.path(),
        "sim --workload w.csv --out a --set checkpoint.policy=daly --set costs.checkpoint_s=1",
    ));
    assert!(first["checkpoints"].as_u64() > Some(0));
    assert_eq!(json(&mut gloudsim(dir.path(), "sim a/scenario.toml --out b")), first);
}

#[test]
fn the_manual_lists_every_key() {
    let docs = ["scenario", "spot-runs", "auction", "payment", "traces"];
    let text = docs
        .map(|page| std::fs::read_to_string(format!("{}/docs/{page}.md", env!("CARGO_MANIFEST_DIR"))).unwrap())
        .concat();
    let mut tables = vec![serde_json::to_value(gloudsim_engine::scenario::Scenario::default()).unwrap()];
    tables.push(serde_json::to_value(gloudsim_engine::scenario::Group::default()).unwrap());
    while let Some(table) = tables.pop() {
        for (key, value) in table.as_object().into_iter().flatten() {
            assert!(
                value.is_object() || text.contains(&format!("{key}`")) || text.contains(&format!("[[{key}]]")),
                "{key} is in no page"
            );
            tables.push(value.clone());
        }
    }
}

#[test]
fn a_key_that_has_no_effect_is_pointed_out() {
    let dir = folder(&[]);
    let warned = fail(&mut gloudsim(dir.path(), "sim --workload w.csv --out out --set checkpoint.interval_s=5"), 0);
    assert!(warned.contains("checkpoint.interval_s has no effect without"), "{warned}");
}
