//! Deadline plans on spot instances, after Gong, He and Zhou.
//!
//! A [`Planner`] turns a [`Problem`], the job's [`State`] and the past of each market into a [`Plan`] for the next
//! window of work. A driver carries the plan out piece by piece; [`replay`] is the driver in virtual time. Progress is
//! always a share of the whole job, from 0 to 1, since each instance type works at its own speed.

mod forecast;
mod method;
pub mod model;
mod moves;
mod plan;
mod planner;
mod problem;
mod replay;
pub mod rules;
mod search;
mod uniform;

pub use method::{Method, Settings};
pub use plan::{PLAN_FORMAT, Piece, Plan, Replica};
pub use planner::{Planner, State};
pub use problem::{Demands, Group, Hardware, Machine, Problem};
pub use replay::{Replay, Summary, replay, summarise};
