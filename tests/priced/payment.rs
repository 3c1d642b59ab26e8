use crate::common::{fail, gloudsim, json, number, rows, succeed};
use crate::{close, folder};

const SOLVE: &str = "payment solve --work 10,10,20 --available 5,10,2 --price 1,1,2";

#[test]
fn solve_prints_rates_time_and_payment() {
    let dir = folder(&[]);
    let found = json(&mut gloudsim(dir.path(), &format!("{SOLVE} --deadline 30")));
    (0..3).for_each(|k| close(found["rates"][k].clone(), 4.0 / 3.0));
    close(found["time"].clone(), 30.0);
    close(found["payment"].clone(), 160.0 / 3.0);
    let wrong = json(&mut gloudsim(dir.path(), &format!("{SOLVE} --deadline 30 --predicted 7,12,20")));
    close(wrong["per"].clone(), 1.009592);
    close(wrong["tight_bound"].clone(), 1.018267);
    assert!(succeed(&mut gloudsim(dir.path(), "payment solve problem.toml")).starts_with("On roomy:"));
}

#[test]
fn solve_says_what_is_wrong() {
    let dir = folder(&[("newer.toml", "format = 2\nmore = 1\n"), ("typo.toml", "work = [1]\ndeadlin = 1\n")]);
    let cases = [
        (&*format!("{SOLVE} --deadline 12"), "the earliest that can is 13"),
        (&*format!("{SOLVE} --deadline -1"), "deadline holds -1"),
        (&*format!("{SOLVE} --deadline 30 --theta 2"), "theta"),
        (&*format!("{SOLVE} --deadline 30 --predicted 7,12,20 --alpha 0.9"), "alpha"),
        (SOLVE, "--deadline"),
        ("payment solve problem.toml --work 1,2", "cheap-but-slow: available has 3 numbers"),
        ("payment solve problem.toml --work 1,nan,2", "work holds NaN"),
        ("payment solve newer.toml", "format 2"),
        ("payment solve typo.toml", "line 2"),
    ];
    for (args, expected) in cases {
        let error = fail(&mut gloudsim(dir.path(), args), 2);
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn the_experiment_pays_the_ideal_only_with_exact_predictions_and_time_to_spare() {
    let dir = folder(&[]);
    let simulate = "payment simulate --tasks 4 --repeats 2";
    let exact = "--alpha 1 --set pricing.payment.prediction=[1,1] --set pricing.payment.deadline=[1,2]";
    let ideal = &json(&mut gloudsim(dir.path(), &format!("{simulate} {exact}")))["experiments"][0];
    assert_eq!((&ideal["finished"], &ideal["late"]), (&20.into(), &0.0.into()));
    close(ideal["max_per"].clone(), 1.0);

    let real = json(&mut gloudsim(dir.path(), &format!("{simulate} --out out")));
    assert!(real["experiments"][1]["mean_per"].as_f64() > Some(1.005));
    let tasks = rows(dir.path().join("out/payments.csv"));
    assert!(tasks.len() == 40 && tasks.iter().all(|task| number(task, "per") >= 1.0));
}
