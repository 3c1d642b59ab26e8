//! The simulation benchmark as a simcore model: FCFS and first-fit on VMs of 8 cores and 16 GiB.
//!
//! `simcore-peer WORKLOAD.csv VMS INTERVAL` prints the seconds of simulating, without reading, and the mean WPR. An
//! interval of 0 takes no checkpoints.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;
use std::time::Instant;

use serde::Serialize;
use simcore::{Event, EventHandler, Simulation, SimulationContext};

const CHECKPOINT: f64 = 1.0;
const RESTORE: f64 = 2.0;

#[derive(Clone, Copy, Serialize)]
enum Step {
    Arrive(u32),
    Work(u32),
    Snapshot(u32),
    Commit(u32),
    Fail(u32),
    Finish(u32),
}

struct Task {
    submit: f64,
    length: f64,
    memory: f64,
    /// The uptime left until its failure.
    failure: f64,
    saved: f64,
    vm: usize,
}

struct Cluster {
    context: SimulationContext,
    interval: f64,
    /// In order of submission.
    tasks: Vec<Task>,
    queue: BinaryHeap<Reverse<u32>>,
    free: Vec<(f64, u32)>,
    /// A binary tree of the most free memory among VMs that have a free core.
    tree: Vec<f64>,
    wpr: f64,
}

impl Cluster {
    fn book(&mut self, vm: usize, memory: f64, cores: i32) {
        let free = &mut self.free[vm];
        *free = (free.0 - memory, free.1.wrapping_add_signed(-cores));
        let mut node = self.tree.len() / 2 + vm;
        self.tree[node] = if free.1 > 0 { free.0 } else { -1.0 };
        while node > 1 {
            node /= 2;
            self.tree[node] = self.tree[2 * node].max(self.tree[2 * node + 1]);
        }
    }

    fn schedule(&mut self) {
        while let Some(&Reverse(id)) = self.queue.peek().filter(|id| self.tasks[id.0 as usize].memory <= self.tree[1]) {
            self.queue.pop();
            let (memory, mut node) = (self.tasks[id as usize].memory, 1);
            while node < self.tree.len() / 2 {
                node = 2 * node + usize::from(self.tree[2 * node] < memory);
            }
            let vm = node - self.tree.len() / 2;
            self.book(vm, memory, 1);
            self.tasks[id as usize].vm = vm;
            if self.tasks[id as usize].saved > 0.0 {
                self.context.emit_self(Step::Work(id), RESTORE);
            } else {
                self.work(id);
            }
        }
    }

    fn work(&mut self, id: u32) {
        let left = self.tasks[id as usize].length - self.tasks[id as usize].saved;
        let (step, time) =
            if self.interval < left { (Step::Snapshot(id), self.interval) } else { (Step::Finish(id), left) };
        self.spend(id, step, time);
    }

    fn spend(&mut self, id: u32, step: Step, time: f64) {
        let failure = &mut self.tasks[id as usize].failure;
        if *failure < time {
            self.context.emit_self(Step::Fail(id), std::mem::replace(failure, f64::INFINITY));
        } else {
            *failure -= time;
            self.context.emit_self(step, time);
        }
    }

    fn vacate(&mut self, id: u32) {
        self.book(self.tasks[id as usize].vm, -self.tasks[id as usize].memory, -1);
        self.schedule();
    }
}

impl EventHandler for Cluster {
    fn on(&mut self, event: Event) {
        match *event.data.downcast_ref::<Step>().expect("there is one kind of event") {
            Step::Arrive(id) => {
                if let Some(next) = self.tasks.get(id as usize + 1) {
                    self.context.emit_self(Step::Arrive(id + 1), (next.submit - event.time).max(0.0));
                }
                self.queue.push(Reverse(id));
                self.schedule();
            }
            Step::Work(id) => self.work(id),
            Step::Snapshot(id) => self.spend(id, Step::Commit(id), CHECKPOINT),
            Step::Commit(id) => {
                self.tasks[id as usize].saved += self.interval;
                self.work(id);
            }
            Step::Fail(id) => {
                self.queue.push(Reverse(id));
                self.vacate(id);
            }
            Step::Finish(id) => {
                self.wpr += self.tasks[id as usize].length / (event.time - self.tasks[id as usize].submit);
                self.vacate(id);
            }
        }
    }
}

fn main() {
    let args: Vec<String> = std::env::args().collect();
    let (vms, interval): (usize, f64) = (args[2].parse().unwrap(), args[3].parse().unwrap());
    let task = |line: &str| {
        let fields: Vec<&str> = line.split(',').collect();
        let number = |at: usize| fields[at].parse().unwrap();
        let failure = fields[7].split_once(':').map_or(f64::INFINITY, |(offset, _)| offset.parse().unwrap());
        Task { submit: number(2), length: number(3), memory: number(4), failure, saved: 0.0, vm: 0 }
    };
    let mut tasks: Vec<Task> = std::fs::read_to_string(&args[1]).unwrap().lines().skip(1).map(task).collect();
    tasks.sort_by(|a, b| a.submit.total_cmp(&b.submit));

    let began = Instant::now();
    let mut simulation = Simulation::new(0);
    let context = simulation.create_context("cluster");
    context.emit_self(Step::Arrive(0), tasks[0].submit);
    let (free, tree) = (vec![(16384.0, 8); vms], vec![-1.0; 2 * vms.next_power_of_two()]);
    let interval = if interval > 0.0 { interval } else { f64::INFINITY };
    let mut cluster = Cluster { context, interval, tasks, queue: BinaryHeap::new(), free, tree, wpr: 0.0 };
    (0..vms).for_each(|vm| cluster.book(vm, 0.0, 0));
    let cluster = Rc::new(RefCell::new(cluster));
    simulation.add_handler("cluster", cluster.clone());
    simulation.step_until_no_events();
    println!("{} {}", began.elapsed().as_secs_f64(), cluster.borrow().wpr / cluster.borrow().tasks.len() as f64);
}
