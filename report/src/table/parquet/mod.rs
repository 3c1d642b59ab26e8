//! Parquet, one row group at a time.

mod chunk;

use std::fs::File;
use std::io;
use std::sync::Arc;

use parquet::basic::{ConvertedType, Repetition, Type as Physical};
use parquet::errors::{ParquetError, Result};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;
use rustc_hash::FxHashMap;

use super::{Cell, Column, Kind};
use chunk::Chunk;

/// Few enough for 16-bit positions in a dictionary. With a power of two, the cells of a row would all compete for one
/// set of the processor's cache.
const GROUP_ROWS: usize = 65_000;

pub(super) struct Encoder {
    writer: SerializedFileWriter<File>,
    /// The row group that is being gathered, column after column: numbers, and the positions of texts.
    values: Vec<u64>,
    columns: Vec<Gathered>,
    rows: usize,
}

/// What a column of the row group holds beside its values.
struct Gathered {
    kind: Kind,
    /// The rows whose cells are empty.
    gaps: Vec<u16>,
    texts: Texts,
}

/// Distinct texts, numbered as they come.
#[derive(Default)]
struct Texts {
    positions: FxHashMap<Box<str>, u64>,
    /// As a dictionary page has them: each after its length.
    page: Vec<u8>,
}

impl Texts {
    fn position(&mut self, text: &str) -> u64 {
        if let Some(&known) = self.positions.get(text) {
            return known;
        }
        let new = self.positions.len() as u64;
        self.positions.insert(text.into(), new);
        self.page.extend((text.len() as u32).to_le_bytes().iter().chain(text.as_bytes()));
        new
    }
}

impl Encoder {
    pub(super) fn new(file: File, columns: &[Column]) -> io::Result<Encoder> {
        let fields = columns.iter().map(field).collect::<Result<_>>()?;
        let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
        let writer = SerializedFileWriter::new(file, schema.into(), Arc::default()).map_err(system)?;
        let gathered = |column: &Column| Gathered { kind: column.kind, gaps: Vec::new(), texts: Texts::default() };
        let values = vec![0; columns.len() * GROUP_ROWS];
        Ok(Encoder { writer, values, columns: columns.iter().map(gathered).collect(), rows: 0 })
    }

    pub(super) fn row(&mut self, cells: &[Cell<'_>]) -> io::Result<()> {
        debug_assert_eq!(cells.len(), self.columns.len());
        let slots = self.values[self.rows..].iter_mut().step_by(GROUP_ROWS);
        for ((cell, column), slot) in cells.iter().zip(&mut self.columns).zip(slots) {
            match *cell {
                Cell::Whole(number) if column.kind == Kind::Text => {
                    *slot = column.texts.position(itoa::Buffer::new().format(number));
                }
                Cell::Whole(number) | Cell::Millionths(number) => *slot = number,
                Cell::Text(text) => *slot = column.texts.position(text),
                Cell::Empty => column.gaps.push(self.rows as u16),
            }
        }
        self.rows += 1;
        if self.rows == GROUP_ROWS { self.write_group().map_err(system) } else { Ok(()) }
    }

    fn write_group(&mut self) -> Result<()> {
        let descriptions = self.writer.schema_descr().columns().to_vec();
        let mut group = self.writer.next_row_group()?;
        let columns = self.columns.iter_mut().zip(self.values.chunks_mut(GROUP_ROWS));
        for ((Gathered { kind, gaps, texts }, values), description) in columns.zip(descriptions) {
            let mut chunk = Chunk::new(description, self.rows, gaps);
            let values = without(&mut values[..self.rows], gaps);
            match kind {
                Kind::Text => chunk.look_up(std::mem::take(&mut texts.page), texts.positions.len(), values, 0),
                Kind::Id | Kind::Count => chunk.numbers(values, u64::to_le_bytes),
                Kind::Decimal => chunk.numbers(values, |value| (value.cast_signed() as f64 / 1e6).to_le_bytes()),
            }
            chunk.append_to(&mut group)?;
            gaps.clear();
            texts.positions.clear();
        }
        self.rows = 0;
        group.close().map(drop)
    }

    pub(super) fn finish(mut self) -> io::Result<File> {
        if self.rows > 0 {
            self.write_group().map_err(system)?;
        }
        self.writer.finish().map_err(system)?;
        self.writer.inner().try_clone()
    }
}

/// Closes the `gaps` in `values`.
fn without<'a>(values: &'a mut [u64], gaps: &[u16]) -> &'a [u64] {
    for (index, &gap) in gaps.iter().enumerate() {
        let (gap, next) = (usize::from(gap), gaps.get(index + 1).map_or(values.len(), |&next| next.into()));
        if next > gap + 1 {
            values.copy_within(gap + 1..next, gap - index);
        }
    }
    &values[..values.len() - gaps.len()]
}

fn field(column: &Column) -> Result<Arc<Type>> {
    let (physical, meaning) = match column.kind {
        Kind::Text => (Physical::BYTE_ARRAY, ConvertedType::UTF8),
        Kind::Id => (Physical::INT64, ConvertedType::UINT_64),
        Kind::Count => (Physical::INT64, ConvertedType::NONE),
        Kind::Decimal => (Physical::DOUBLE, ConvertedType::NONE),
    };
    let repetition = if column.optional { Repetition::OPTIONAL } else { Repetition::REQUIRED };
    let field = Type::primitive_type_builder(column.name, physical).with_converted_type(meaning);
    field.with_repetition(repetition).build().map(Arc::new)
}

/// Unwraps the system's own error, so that a full disk is told as one.
fn system(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |error| *error),
        other => other.into(),
    }
}
