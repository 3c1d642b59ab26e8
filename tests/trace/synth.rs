//! The generator.

use gloudsim_engine::workload::Task;
use gloudsim_engine::{Cpu, Memory};

use crate::common::{fail, gloudsim, json, succeed};
use crate::*;

fn synth(args: &str) -> Loaded {
    let folder = tempfile::tempdir().unwrap();
    succeed(&mut gloudsim(folder.path(), &format!("trace synth {args}")));
    load_path(folder.path()).unwrap()
}

#[test]
fn a_raw_trace_imports_to_the_workload_of_its_seed() {
    for model in ["--model google", "--model plain --killed 0.3"] {
        let workload = synth(&format!("--tasks 3000 --seed 4 {model} --out w.parquet")).workload;
        let raw = synth(&format!("--tasks 3000 --seed 4 {model} --raw --out raw"));
        assert!(raw.workload == workload && workload.tasks().len() == 3000);
        assert!(raw.report.tasks_seen > 3000 && raw.report.notes.is_empty(), "{:?}", raw.report);
        assert!(synth(&format!("--tasks 3000 --seed 5 {model} --out w.csv")).workload != workload);
    }
}

#[test]
fn the_google_model_is_shaped_like_the_trace() {
    let folder = tempfile::tempdir().unwrap();
    succeed(&mut gloudsim(folder.path(), "trace synth --tasks 300000 --out w.parquet"));
    let stats = json(&mut gloudsim(folder.path(), "trace stats w.parquet"));
    // A few hundred large jobs hold most tasks, so one seed's figures scatter.
    for (figure, real) in [
        ("/length_s/median", 501.0),
        ("/memory_mib/0/median", 764.0),
        ("/cpu/0/median", 0.2),
        ("/job_tasks/mean", 26.4),
        ("/priorities/2/mtbf_s", 35_022.0),
        ("/arrivals/tasks_per_s", 4.37),
        ("/import/tasks", 300_000.0),
    ] {
        let found = stats.pointer(figure).unwrap().as_f64().unwrap();
        assert!((found / real - 1.0).abs() < 0.3, "{figure} is {found}");
    }
}

#[test]
fn the_plain_model_has_the_laws_that_it_names() {
    let Loaded { workload, report, .. } = synth("--model plain --tasks 20000 --killed 0.3 --out w.parquet");
    let mean = |of: fn(&Task) -> f64| workload.tasks().iter().map(of).sum::<f64>() / 20_000.0;
    let span = workload.tasks()[19_999].submit.since(workload.tasks()[0].submit).as_f64();
    for (found, expected) in [
        (mean(|task| task.length.as_f64()), 600.0),
        (mean(|task| (task.length.as_f64().ln() - 600f64.ln() + 0.5).powi(2)), 1.0),
        (20_000.0 / span, 10.67),
        (report.failures as f64, 6000.0),
    ] {
        assert!((found / expected - 1.0).abs() < 0.04, "{found} is not {expected}");
    }
    let memory = Memory::whole(256)..=Memory::whole(3072);
    assert!(workload.tasks().iter().all(|task| task.cpu == Cpu::whole(1) && memory.contains(&task.memory)));
}

#[test]
fn bad_recipes_write_nothing() {
    let folder = tempfile::tempdir().unwrap();
    for args in ["--tasks 0", "--tasks 999999999", "--rate 0", "--killed 0.5", "--model plain --killed 2", "--raw"] {
        fail(&mut gloudsim(folder.path(), &format!("trace synth --out w.csv {args}")), 2);
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
