//! `gloudsim payment solve`: the static allocation.

use std::path::PathBuf;

use gloudsim_market::payment::{Allocation, AllocationError, Demand, Extension, Margin, Node};
use serde::{Deserialize, Serialize};

use crate::exit::bad_input;
use crate::inputs::read_toml;
use crate::terminal::{Printer, table};

/// The version of the problem file that this program reads.
const FORMAT: u32 = 1;

#[derive(Debug, clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Args {
    /// A problem file (TOML), which can list several nodes; options override its keys
    problem: Option<PathBuf>,
    /// The task's work in each dimension, such as 10,10,20
    #[arg(long, value_name = "LIST", value_parser = numbers)]
    work: Option<Numbers>,
    /// The greatest rate in each dimension
    #[arg(long, value_name = "LIST", value_parser = numbers, requires = "price")]
    available: Option<Numbers>,
    /// The price of a unit of rate for a unit of time, in each dimension
    #[arg(long, value_name = "LIST", value_parser = numbers, requires = "available")]
    price: Option<Numbers>,
    /// The time within which the task must end
    #[arg(long)]
    deadline: Option<f64>,
    /// The share of the dimensions' times that does not overlap [default: 1]
    #[arg(long)]
    theta: Option<f64>,
    /// Allocate for this prediction of the work, and show what its error costs
    #[arg(long, value_name = "LIST", value_parser = numbers)]
    predicted: Option<Numbers>,
    /// The least ratio of predicted to true work that is allowed for [default: the least there is]
    #[arg(long)]
    alpha: Option<f64>,
    /// The greatest such ratio [default: the greatest there is]
    #[arg(long)]
    beta: Option<f64>,
    #[command(flatten)]
    printer: Printer,
}

/// Behind an alias, clap takes a list as one value.
type Numbers = Vec<f64>;

fn numbers(text: &str) -> Result<Numbers, &'static str> {
    text.split(',').map(|number| number.trim().parse().or(Err("expected numbers such as 10,2.5,20"))).collect()
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Problem {
    format: u32,
    work: Option<Numbers>,
    deadline: Option<f64>,
    theta: Option<f64>,
    predicted: Option<Numbers>,
    alpha: Option<f64>,
    beta: Option<f64>,
    #[serde(alias = "node")]
    nodes: Vec<NamedNode>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct NamedNode {
    name: Option<String>,
    available: Numbers,
    price: Numbers,
}

#[derive(Serialize)]
struct Solution {
    #[serde(flatten)]
    allocation: Allocation,
    node: String,
    nodes: Vec<Candidate>,
    #[serde(flatten)]
    extension: Option<Extension>,
}

#[derive(Serialize)]
struct Candidate {
    name: String,
    payment: Option<f64>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let file: Problem = args.problem.as_deref().map(|path| read_toml(path, FORMAT)).transpose()?.unwrap_or_default();
    let missing = |key: &str| bad_input(format!("give --{key}, or `{key}` in a problem file"));
    let work = args.work.or(file.work).ok_or_else(|| missing("work"))?;
    let deadline = args.deadline.or(file.deadline).ok_or_else(|| missing("deadline"))?;
    let demand = Demand { work: &work, deadline, theta: args.theta.or(file.theta).unwrap_or(1.0) };
    let given = args.available.zip(args.price).map(|(available, price)| NamedNode { name: None, available, price });
    let named = given.map_or(file.nodes, |node| vec![node]);
    if named.is_empty() {
        return Err(bad_input("give --available and --price, or [[nodes]] in a problem file"));
    }
    let (mut names, mut nodes) = (Vec::new(), Vec::new());
    for (NamedNode { name, available, price }, number) in named.into_iter().zip(1..) {
        let (name, node) = (name.unwrap_or(format!("node-{number}")), Node { available, price });
        node.check(work.len()).map_err(|error| bad_input(format!("{name}: {error}")))?;
        names.push(name);
        nodes.push(node);
    }
    let (alpha, beta) = (args.alpha.or(file.alpha), args.beta.or(file.beta));
    let solve = |predicted: Option<Numbers>| -> Result<_, AllocationError> {
        let Some(predicted) = predicted else { return Ok((demand.cheapest(&nodes)?, None)) };
        let margin = Margin::of(&work, &predicted, alpha, beta)?;
        demand.mispredicted(&predicted, margin, &nodes).map(|(choice, extension)| (choice, Some(extension)))
    };
    // A margin with no prediction is that of a user who does not know that the work is exact.
    let predicted = args.predicted.or(file.predicted).or(alpha.or(beta).map(|_| work.clone()));
    let (choice, extension) = solve(predicted).map_err(bad_input)?;
    let solution = Solution {
        allocation: choice.allocation,
        node: names[choice.node].clone(),
        nodes: names.into_iter().zip(choice.payments).map(|(name, payment)| Candidate { name, payment }).collect(),
        extension,
    };
    args.printer.print(&solution, Solution::text)
}

/// Six significant digits.
fn short(number: f64) -> String {
    format!("{number:.5e}").parse().unwrap_or(number).to_string()
}

impl Solution {
    fn text(&self) -> String {
        let Allocation { rates, time, payment } = &self.allocation;
        let rates = rates.iter().copied().map(short).collect::<Vec<_>>().join(", ");
        let mut rows = vec![("Rates", rates), ("Time", short(*time)), ("Payment", short(*payment))];
        if let Some(extension) = &self.extension {
            let figures = [
                ("Alpha", Some(extension.margin.alpha)),
                ("Beta", Some(extension.margin.beta)),
                ("Ideal payment", Some(extension.ideal_payment)),
                ("PER", extension.per),
                ("Paper's bound on PER", extension.paper_bound),
                ("Tight bound on PER", extension.tight_bound),
                ("Paper's bound on payment", extension.payment_bound),
            ];
            rows.extend(figures.map(|(label, figure)| (label, figure.map_or("none".into(), short))));
        }
        let figures = table(&[], rows.into_iter().map(|(label, value)| [label.into(), value]));
        if self.nodes.len() == 1 {
            return figures;
        }
        let row = |node: &Candidate| [node.name.clone(), node.payment.map_or("too slow".into(), short)];
        format!("On {}:\n{figures}\n\n{}", self.node, table(&["Node", "Least payment"], self.nodes.iter().map(row)))
    }
}
