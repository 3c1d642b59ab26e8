//! Between the plain types and the generated ones. Whatever comes off the wire is checked here.

mod command;
mod report;
mod session;

use gloudsim_engine::message::{Digest, Place};
use gloudsim_engine::units::MAX_UNITS;
use gloudsim_engine::{AttemptId, Cpu, Memory, Span, StoreId, TaskId, Work};

use crate::wire;

/// The most bytes kept of a reason or a fact about a machine, so that a full batch always fits a message.
const MAX_TEXT_BYTES: usize = 2000;

/// Why a message cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    /// The peer speaks another version of the protocol.
    #[error(
        "the agent is gloudsim {program} with protocol {protocol}, and the master is gloudsim {} with protocol {}; \
         deploy one version everywhere",
        crate::PROGRAM,
        crate::PROTOCOL
    )]
    Version {
        /// The peer's protocol.
        protocol: u32,
        /// The peer's program.
        program: String,
    },
    /// A part is missing or out of range.
    #[error("a message has no valid {0}")]
    Part(&'static str),
}

/// A plain type that has a form on the wire.
pub(crate) trait Wire: Sized {
    type Form;

    fn encode(self) -> Self::Form;

    fn decode(form: Self::Form) -> Result<Self, Malformed>;
}

/// A part that must be there.
fn part<T: Wire>(form: Option<T::Form>) -> Result<T, Malformed> {
    T::decode(form.ok_or(Malformed::Part(std::any::type_name::<T>()))?)
}

fn optional<T: Wire>(form: Option<T::Form>) -> Result<Option<T>, Malformed> {
    form.map(T::decode).transpose()
}

fn encode_all<T: Wire>(items: Vec<T>) -> Vec<T::Form> {
    items.into_iter().map(T::encode).collect()
}

fn decode_all<T: Wire>(forms: Vec<T::Form>) -> Result<Vec<T>, Malformed> {
    forms.into_iter().map(T::decode).collect()
}

/// Text that may be printed: short, and with no control characters to steer a terminal.
fn text(text: String) -> String {
    text[..text.floor_char_boundary(MAX_TEXT_BYTES)].replace(char::is_control, " ")
}

fn digest(bytes: Vec<u8>) -> Result<Digest, Malformed> {
    bytes.try_into().map_err(|_| Malformed::Part("digest"))
}

/// Quantities that an agent sends are bounded like those in files, so that sums of them cannot overflow.
macro_rules! quantities {
    ($($name:ident),*) => {$(
        impl Wire for $name {
            type Form = u64;

            fn encode(self) -> u64 {
                self.min($name::whole(MAX_UNITS)).0
            }

            fn decode(form: u64) -> Result<Self, Malformed> {
                Some($name(form)).filter(|&it| it <= $name::whole(MAX_UNITS)).ok_or(Malformed::Part("quantity"))
            }
        }
    )*};
}

quantities!(Span, Work, Memory, Cpu);

/// An enum of the engine, and one of the contract with the same variants.
macro_rules! enumeration {
    ($plain:ident = $form:ident: $($variant:ident),*) => {
        impl Wire for $plain {
            type Form = i32;

            fn encode(self) -> i32 {
                match self {
                    $(Self::$variant => wire::$form::$variant.into(),)*
                }
            }

            fn decode(form: i32) -> Result<Self, Malformed> {
                match form.try_into().map_err(|_| Malformed::Part(stringify!($form)))? {
                    $(wire::$form::$variant => Ok(Self::$variant),)*
                }
            }
        }
    };
}
use enumeration;

impl Wire for AttemptId {
    type Form = wire::AttemptId;

    fn encode(self) -> Self::Form {
        wire::AttemptId { task: self.task.0, epoch: self.epoch, number: self.number }
    }

    fn decode(form: Self::Form) -> Result<Self, Malformed> {
        Ok(AttemptId { task: TaskId(form.task), epoch: form.epoch, number: form.number })
    }
}

impl Wire for Place {
    type Form = wire::Place;

    fn encode(self) -> Self::Form {
        match self {
            Place::Store(store) => wire::Place { store: Some(store.0) },
            Place::Ramdisk => wire::Place { store: None },
        }
    }

    fn decode(form: Self::Form) -> Result<Self, Malformed> {
        Ok(form.store.map_or(Place::Ramdisk, |store| Place::Store(StoreId(store))))
    }
}
