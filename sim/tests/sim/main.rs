//! The engine under the virtual clock.

mod ahead;
mod arrivals;
mod checkpoints;
mod harness;
mod machines;
mod queues;
mod reference;
mod scripts;
