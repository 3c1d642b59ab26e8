//! Prices, payments and deadlines, and the bill for rented VMs.

use std::collections::BTreeMap;

use crate::chart::{Chart, Page, distribution, grouped};
use crate::table::{self, Field};
use crate::{Error, StoredRun};

const MOST_BARS: usize = 64;

/// Adds a section for the runs that have any of these.
pub(super) fn add(page: &mut Page, runs: &[StoredRun]) -> Result<(), Error> {
    let figure = |value: Option<f64>| value.map_or("-".into(), |value| format!("{value:.4}"));
    let row = |StoredRun { label, summary, .. }: &StoredRun| {
        let figures =
            [summary.bill_usd, summary.payment_usd, summary.mean_per, summary.fairness, summary.energy_kwh].map(figure);
        let name = if runs.len() > 1 { label } else { "this one" };
        [name.into()].into_iter().chain(figures).chain([summary.late_jobs.map_or("-".into(), grouped)]).collect()
    };
    if runs.iter().all(|run| run.summary.bill_usd.or(run.summary.payment_usd).or(run.summary.energy_kwh).is_none()) {
        return Ok(());
    }
    let header = ["Run", "Bill for VMs ($)", "Paid by tasks ($)", "Mean PER", "Fairness", "Energy (kWh)", "Late jobs"];
    page.heading("Money and energy").table(&header, runs.iter().map(row));

    let mut charts = [
        ("price", "Price of each task's share", "Price ($/h)"),
        ("payment", "What each job paid", "Payment ($)"),
        ("per", "Each job's payment extension ratio", "Payment over the least possible"),
        ("deadline", "Each job's end against its deadline", "Time after the deadline (s); below 0 is early"),
    ]
    .map(|(name, title, label)| Chart::new(name, title, label, "Share at or below"));
    for run in runs {
        let mut values = deals(run)?.into_iter();
        let label = if runs.len() > 1 { &run.label } else { "" };
        charts = charts.map(|chart| chart.steps(label, distribution(values.next().unwrap_or_default())));
    }
    for chart in charts {
        page.chart(chart);
    }
    if let [run] = runs
        && run.summary.bill_usd.is_some()
    {
        page.chart(bill(run)?);
    }
    Ok(())
}

/// The tasks' prices, the jobs' payments and PERs, and how late the finished jobs were.
fn deals(run: &StoredRun) -> Result<[Vec<f64>; 4], Error> {
    let mut values: [Vec<f64>; 4] = Default::default();
    if run.summary.payment_usd.is_some() {
        table::read(&run.table("tasks"), ["price_usd_h"], |[price]| {
            values[0].extend(price.optional_number()?);
            Ok(())
        })?;
        let columns = ["tasks", "finished", "payment_usd", "per", "finish_s", "deadline_s"];
        table::read(&run.table("jobs"), columns, |fields| {
            let [tasks, finished, payment, per, finish, deadline] = fields.map(Field::optional_number);
            let whole = finished? == tasks?;
            let late = finish?.zip(deadline?).filter(|_| whole).map(|(finish, due)| finish - due);
            values[1..].iter_mut().zip([payment?, per?, late]).for_each(|(values, value)| values.extend(value));
            Ok(())
        })?;
    }
    Ok(values)
}

fn bill(run: &StoredRun) -> Result<Chart, Error> {
    let mut totals = BTreeMap::<String, f64>::new();
    table::read(&run.table("bill"), ["vm", "amount_usd"], |[vm, amount]| {
        *totals.entry(vm.text().into()).or_default() += amount.number()?;
        Ok(())
    })?;
    let mut totals: Vec<_> = totals.into_iter().collect();
    totals.sort_by(|a, b| b.1.total_cmp(&a.1));
    let note = if totals.len() > MOST_BARS { format!("The {MOST_BARS} dearest VMs.") } else { String::new() };
    totals.truncate(MOST_BARS);
    let chart = Chart::new("bill", "The bill for each VM", "VM", "Amount ($)").note(&note);
    Ok(chart.categories(totals.iter().map(|total| &total.0)).bars("", totals.iter().map(|total| total.1)))
}
