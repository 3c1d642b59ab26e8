//! Commands. Their quantities go as they are: the scheduler may mean "unlimited".

use gloudsim_engine::message::{Checkpoint, Command, Dispatch, Order, Plan};
use gloudsim_engine::workload::{Failure, FailureKind};
use gloudsim_engine::{CheckpointId, Cpu, Memory, Rate, Span, StoreId, Work};

use super::{Malformed, Wire, digest, enumeration, optional, part};
use crate::wire::{self, command, order};

enumeration!(FailureKind = FailureKind: Evict, Kill, Fail, Lost);

fn rate(form: u64) -> Result<Rate, Malformed> {
    if form == 0 { Err(Malformed::Part("rate")) } else { Ok(Rate(form)) }
}

impl Wire for Command {
    type Form = wire::Command;

    fn encode(self) -> Self::Form {
        let kind = match self {
            Command::Start(dispatch) => command::Kind::Start(dispatch.encode()),
            Command::Order(attempt, order) => {
                command::Kind::Order(wire::Order { attempt: Some(attempt.encode()), kind: Some(order.encode()) })
            }
            Command::Export(checkpoint, store) => {
                command::Kind::Export(wire::Export { checkpoint: Some(checkpoint.encode()), store: store.0 })
            }
            Command::Delete(id, place) => {
                command::Kind::Delete(wire::Delete { id: Some(id.encode()), place: Some(place.encode()) })
            }
        };
        wire::Command { kind: Some(kind) }
    }

    fn decode(form: Self::Form) -> Result<Self, Malformed> {
        Ok(match form.kind.ok_or(Malformed::Part("command"))? {
            command::Kind::Start(dispatch) => Command::Start(Dispatch::decode(dispatch)?),
            command::Kind::Order(order) => Command::Order(part(order.attempt)?, part(order.kind)?),
            command::Kind::Export(export) => Command::Export(part(export.checkpoint)?, StoreId(export.store)),
            command::Kind::Delete(delete) => Command::Delete(part(delete.id)?, part(delete.place)?),
        })
    }
}

impl Wire for Dispatch {
    type Form = wire::Dispatch;

    fn encode(self) -> Self::Form {
        let Dispatch { attempt, length, memory, cpu, rate, restore, uptime, failure, plan } = self;
        wire::Dispatch {
            attempt: Some(attempt.encode()),
            length: length.0,
            memory: memory.0,
            cpu: cpu.0,
            rate: rate.0,
            restore: restore.map(Wire::encode),
            uptime: uptime.0,
            failure: failure.map(Wire::encode),
            plan: Some(plan.encode()),
        }
    }

    fn decode(form: Self::Form) -> Result<Self, Malformed> {
        Ok(Dispatch {
            attempt: part(form.attempt)?,
            length: Work(form.length),
            memory: Memory(form.memory),
            cpu: Cpu(form.cpu),
            rate: rate(form.rate)?,
            restore: optional(form.restore)?,
            uptime: Span(form.uptime),
            failure: optional(form.failure)?,
            plan: part(form.plan)?,
        })
    }
}

impl Wire for Order {
    type Form = order::Kind;

    fn encode(self) -> Self::Form {
        match self {
            Order::Revise(plan) => order::Kind::Revise(plan.encode()),
            Order::CheckpointNow => order::Kind::CheckpointNow(wire::Empty {}),
            Order::SetRate(rate, cpu) => order::Kind::SetRate(wire::SetRate { rate: rate.0, cpu: cpu.0 }),
            Order::Stop => order::Kind::Stop(wire::Empty {}),
        }
    }

    fn decode(form: Self::Form) -> Result<Self, Malformed> {
        Ok(match form {
            order::Kind::Revise(plan) => Order::Revise(Plan::decode(plan)?),
            order::Kind::CheckpointNow(_) => Order::CheckpointNow,
            order::Kind::SetRate(set) => Order::SetRate(rate(set.rate)?, Cpu(set.cpu)),
            order::Kind::Stop(_) => Order::Stop,
        })
    }
}

impl Wire for Plan {
    type Form = wire::Plan;

    fn encode(self) -> Self::Form {
        let Plan { interval, store, ramdisk } = self;
        wire::Plan { interval: interval.map(|work| work.0), store: store.0, ramdisk }
    }

    fn decode(form: Self::Form) -> Result<Self, Malformed> {
        Ok(Plan { interval: form.interval.map(Work), store: StoreId(form.store), ramdisk: form.ramdisk })
    }
}

impl Wire for Failure {
    type Form = wire::Failure;

    fn encode(self) -> Self::Form {
        wire::Failure { offset: self.offset.0, kind: self.kind.encode() }
    }

    fn decode(form: Self::Form) -> Result<Self, Malformed> {
        Ok(Failure { offset: Span(form.offset), kind: Wire::decode(form.kind)? })
    }
}

impl Wire for Checkpoint {
    type Form = wire::Checkpoint;

    fn encode(self) -> Self::Form {
        let Checkpoint { id, place, work, digest } = self;
        wire::Checkpoint { id: Some(id.encode()), place: Some(place.encode()), work: work.0, digest: digest.into() }
    }

    fn decode(form: Self::Form) -> Result<Self, Malformed> {
        let (id, place) = (part(form.id)?, part(form.place)?);
        Ok(Checkpoint { id, place, work: Work(form.work), digest: digest(form.digest)? })
    }
}

impl Wire for CheckpointId {
    type Form = wire::CheckpointId;

    fn encode(self) -> Self::Form {
        wire::CheckpointId { attempt: Some(self.attempt.encode()), number: self.number }
    }

    fn decode(form: Self::Form) -> Result<Self, Malformed> {
        Ok(CheckpointId { attempt: part(form.attempt)?, number: form.number })
    }
}
