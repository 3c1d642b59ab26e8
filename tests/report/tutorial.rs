//! The commands of the tutorial, as the page gives them.

use std::path::Path;

use crate::common::{data, gloudsim, number, rows, succeed};

const PAGE: &str = include_str!("../../docs/tutorial.md");

/// The arguments of each command in the page's `sh` blocks.
fn commands() -> Vec<String> {
    let blocks = PAGE.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap().replace("\\\n", ""));
    let arguments = |line: &str| line.strip_prefix("gloudsim ").unwrap().to_owned();
    blocks.flat_map(|block| block.lines().map(arguments).collect::<Vec<_>>()).collect()
}

#[test]
fn the_commands_lead_from_the_raw_trace_to_confidence_intervals() {
    let Some(trace) = data("google-2011") else { return };
    let dir = tempfile::tempdir().unwrap();
    let commands = commands();
    assert!(commands.len() <= 5);
    // The download's files are at hand, so it is only checked that the program knows its arguments.
    assert!(commands[0].starts_with("trace fetch") && commands[0].ends_with("--out google-2011"));
    succeed(gloudsim(dir.path(), &commands[0]).arg("--help"));
    std::os::unix::fs::symlink(trace, dir.path().join("google-2011")).unwrap();
    let printed: String = commands[1..].iter().map(|args| succeed(&mut gloudsim(dir.path(), args))).collect();

    let results = rows(dir.path().join("policies/results.csv"));
    let means: Vec<_> = results.iter().filter(|row| row["metric"] == "mean_wpr").collect();
    assert_eq!(means.len(), 3);
    assert!(means.iter().all(|row| number(row, "low") < number(row, "high")));
    assert!(means[1..].iter().all(|row| number(row, "difference_low") < number(row, "difference_high")));
    assert!(Path::new(&dir.path().join("policies/report.html")).exists());
    let shown = PAGE.split("```text\n").nth(1).unwrap().split("```").next().unwrap();
    assert!(printed.contains(shown), "the page's table is not what was printed:\n{printed}");
}
