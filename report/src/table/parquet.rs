//! Parquet, one row group at a time.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;

use parquet::basic::{Compression, ConvertedType, Repetition, Type as Physical};
use parquet::data_type::{ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;

use super::{Cell, Column, Kind};

const GROUP_ROWS: usize = 1 << 16;

pub(super) struct Encoder {
    writer: SerializedFileWriter<File>,
    columns: Vec<Buffer>,
    rows: usize,
}

/// One column of the row group that is being gathered.
struct Buffer {
    column: Column,
    /// Where the empty cells are.
    gaps: Vec<usize>,
    /// The numbers, or where each text ends in `text`.
    values: Vec<u64>,
    text: Vec<u8>,
}

impl Encoder {
    pub(super) fn new(file: File, columns: &[Column]) -> io::Result<Encoder> {
        let fields = columns.iter().map(field).collect::<Result<_>>()?;
        let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::None);
        for column in columns.iter().filter(|column| column.kind == Kind::Text) {
            properties = properties.set_column_dictionary_enabled(column.name.into(), true);
        }
        let writer = SerializedFileWriter::new(file, schema.into(), properties.build().into()).map_err(system)?;
        let buffer = |&column| Buffer { column, gaps: Vec::new(), values: Vec::new(), text: Vec::new() };
        Ok(Encoder { writer, columns: columns.iter().map(buffer).collect(), rows: 0 })
    }

    pub(super) fn row(&mut self, cells: &[Cell<'_>]) -> io::Result<()> {
        debug_assert_eq!(cells.len(), self.columns.len());
        for (buffer, cell) in self.columns.iter_mut().zip(cells) {
            match *cell {
                Cell::Empty => buffer.gaps.push(self.rows),
                Cell::Whole(number) if buffer.column.kind == Kind::Text => {
                    write!(buffer.text, "{number}")?;
                    buffer.values.push(buffer.text.len() as u64);
                }
                Cell::Whole(number) | Cell::Millionths(number) => buffer.values.push(number),
                Cell::Text(text) => {
                    buffer.text.extend_from_slice(text.as_bytes());
                    buffer.values.push(buffer.text.len() as u64);
                }
            }
        }
        self.rows += 1;
        if self.rows == GROUP_ROWS { self.write_group().map_err(system) } else { Ok(()) }
    }

    fn write_group(&mut self) -> Result<()> {
        let mut group = self.writer.next_row_group()?;
        for buffer in &mut self.columns {
            let mut column = group.next_column()?.expect("the schema has every column");
            buffer.drain(self.rows, &mut column)?;
            column.close()?;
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

impl Buffer {
    fn drain(&mut self, rows: usize, to: &mut SerializedColumnWriter<'_>) -> Result<()> {
        let present = self.column.optional.then(|| {
            let mut present = vec![1; rows];
            self.gaps.drain(..).for_each(|gap| present[gap] = 0);
            present
        });
        let (present, values) = (present.as_deref(), self.values.drain(..));
        match self.column.kind {
            Kind::Id | Kind::Count => {
                let numbers: Vec<_> = values.map(u64::cast_signed).collect();
                to.typed::<Int64Type>().write_batch(&numbers, present, None)?
            }
            Kind::Decimal => {
                let numbers: Vec<_> = values.map(|millionths| millionths.cast_signed() as f64 / 1e6).collect();
                to.typed::<DoubleType>().write_batch(&numbers, present, None)?
            }
            Kind::Text => {
                let (all, mut start) = (ByteArray::from(std::mem::take(&mut self.text)), 0);
                let next = |end| all.slice(start, end as usize - std::mem::replace(&mut start, end as usize));
                to.typed::<ByteArrayType>().write_batch(&values.map(next).collect::<Vec<_>>(), present, None)?
            }
        };
        Ok(())
    }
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
