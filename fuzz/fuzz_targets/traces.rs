//! Every trace format and the workload file, told apart by content as a user's files are. An input is refused as bad,
//! or gives a workload that can be described, saved and read back the same.

#![no_main]

use gloudsim_engine::scenario::{ImportSettings, LengthRule};
use gloudsim_trace::statistics::Statistics;
use gloudsim_trace::{Loaded, load, machines, save};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let folder = gloudsim_fuzz::scratch();
    let files = gloudsim_fuzz::files(&folder, input);
    let is_even = input.len() % 2 == 0;
    let length = if is_even { LengthRule::Sum } else { LengthRule::Last };
    let settings = ImportSettings { length, ..ImportSettings::default() };
    match load(&files, &settings) {
        Ok(Loaded { workload, report, .. }) => {
            Statistics::of(&workload, report.format, &settings);
            let copy = folder.path().join(if is_even { "copy.csv" } else { "copy.parquet" });
            save(&workload, &copy).unwrap();
            assert_eq!(load(&[copy], &settings).unwrap().workload, workload);
        }
        Err(error) if error.to_string().contains("machine_events") => _ = machines(&files[0], &settings),
        Err(error) => assert!(error.is_bad_input(), "{error}"),
    }
});
