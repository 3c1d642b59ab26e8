//! Histories of spot prices in every form, and catalogues of instance types.

#![no_main]

use gloudsim_trace::prices::{read_catalogue, read_markets};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let folder = gloudsim_fuzz::scratch();
    let files = gloudsim_fuzz::files(&folder, input);
    for error in [read_markets(&files).err(), read_catalogue(&files[0]).err()].into_iter().flatten() {
        assert!(error.is_bad_input(), "{error}");
    }
});
