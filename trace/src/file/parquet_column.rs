//! One column of a Parquet file, whatever type its writer chose.

use std::borrow::Cow;

use parquet::basic::{ConvertedType, LogicalType, Type};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use crate::table::{Notation, Value, is_missing, whole_number};

/// A value that is not null.
#[derive(Clone, Copy)]
pub(super) enum Cell<'a> {
    Integer(i128),
    Float(f64),
    Text(&'a [u8]),
}

impl<'a> Cell<'a> {
    #[inline(always)]
    pub(super) fn float(self, notation: &Notation) -> Result<Option<f64>, String> {
        match self {
            Cell::Integer(number) => Ok(Some(i64::try_from(number).map_or(f64::MAX, |number| number as f64))),
            Cell::Float(number) => Ok(Some(number)),
            Cell::Text(text) if is_missing(text) => Ok(None),
            Cell::Text(text) => notation.signed(text).map(Some),
        }
    }

    #[inline(always)]
    pub(super) fn integer(self, notation: &Notation) -> Result<Option<u64>, String> {
        let number = match self {
            Cell::Integer(number) => u64::try_from(number).ok(),
            Cell::Float(number) => whole_number(number),
            Cell::Text(text) if is_missing(text) => return Ok(None),
            Cell::Text(text) => Some(u64::read(text, notation)?),
        };
        number.map(Some).ok_or_else(|| "expected a whole number that is not negative".into())
    }

    #[inline]
    pub(super) fn text(self) -> Cow<'a, [u8]> {
        match self {
            Cell::Integer(number) => number.to_string().into_bytes().into(),
            Cell::Float(number) => number.to_string().into_bytes().into(),
            Cell::Text(text) => text.into(),
        }
    }
}

/// Why a column is not read, where its values are not plain numbers or text.
pub(super) fn refusal(column: &ColumnDescriptor) -> Option<&'static str> {
    use ConvertedType as C;
    let is_decimal = column.converted_type() == C::DECIMAL;
    let is_time = matches!(column.logical_type_ref(), Some(LogicalType::Timestamp { .. } | LogicalType::Time { .. }))
        || matches!(column.converted_type(), C::DATE | C::INTERVAL | C::TIME_MILLIS | C::TIME_MICROS)
        || matches!(column.converted_type(), C::TIMESTAMP_MILLIS | C::TIMESTAMP_MICROS);
    match column.physical_type() {
        kind if is_time || kind == Type::INT96 => Some("holds dates or times; expected seconds as a plain number"),
        Type::FIXED_LEN_BYTE_ARRAY if !is_decimal => Some("holds binary values; expected numbers or text"),
        Type::BOOLEAN => Some("holds true and false; expected numbers or text"),
        _ => None,
    }
}

/// What went wrong in [`Cells::visit`].
pub(super) enum Trouble {
    /// The file is damaged.
    File(String),
    /// The value in this row of the batch, with its text, is not what was expected.
    Value(usize, Vec<u8>, String),
}

/// Reads a column of one row group, a batch at a time.
pub(super) struct Cells {
    reader: ColumnReader,
    levels: Levels,
}

struct Levels {
    column: ColumnDescPtr,
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
}

impl Cells {
    pub(super) fn new(reader: ColumnReader, column: ColumnDescPtr) -> Cells {
        Cells { reader, levels: Levels { column, definitions: Vec::new(), repetitions: Vec::new() } }
    }

    /// Shows `see` each value of the next `rows` rows, with its row. A list gives several for one row, a null none.
    #[inline]
    pub(super) fn visit(
        &mut self,
        rows: usize,
        see: impl FnMut(usize, Cell<'_>) -> Result<(), String>,
    ) -> Result<(), Trouble> {
        let Cells { reader, levels } = self;
        let converted = levels.column.converted_type();
        let unsigned = matches!(converted, ConvertedType::UINT_32 | ConvertedType::UINT_64);
        let is_decimal = converted == ConvertedType::DECIMAL;
        let scale = if is_decimal { levels.column.type_scale() } else { 0 };
        let divisor = 10f64.powi(scale);
        let scaled =
            move |number: i128| if scale == 0 { Cell::Integer(number) } else { Cell::Float(number as f64 / divisor) };
        match reader {
            ColumnReader::Int32ColumnReader(reader) => levels.walk(reader, rows, see, |&number| {
                scaled(if unsigned { number.cast_unsigned().into() } else { number.into() })
            }),
            ColumnReader::Int64ColumnReader(reader) => levels.walk(reader, rows, see, |&number| {
                scaled(if unsigned { number.cast_unsigned().into() } else { number.into() })
            }),
            ColumnReader::DoubleColumnReader(reader) => levels.walk(reader, rows, see, |&number| Cell::Float(number)),
            ColumnReader::FloatColumnReader(reader) => {
                levels.walk(reader, rows, see, |&number| Cell::Float(widen(number)))
            }
            ColumnReader::ByteArrayColumnReader(reader) => levels.walk(reader, rows, see, |bytes| {
                if is_decimal { scaled(big_endian(bytes.data())) } else { Cell::Text(bytes.data().trim_ascii()) }
            }),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                levels.walk(reader, rows, see, |bytes| scaled(big_endian(bytes.data())))
            }
            _ => Err(Trouble::File("a column's type is not the one in its schema".into())),
        }
    }
}

impl Levels {
    #[inline]
    fn walk<T: DataType>(
        &mut self,
        reader: &mut ColumnReaderImpl<T>,
        rows: usize,
        mut see: impl FnMut(usize, Cell<'_>) -> Result<(), String>,
        cell: impl Fn(&T::T) -> Cell<'_>,
    ) -> Result<(), Trouble> {
        self.definitions.clear();
        self.repetitions.clear();
        let mut values = Vec::with_capacity(rows);
        let read = reader.read_records(rows, Some(&mut self.definitions), Some(&mut self.repetitions), &mut values);
        if read.map_err(|error| Trouble::File(error.to_string()))?.0 != rows {
            return Err(Trouble::File("a column has fewer rows than the file".into()));
        }
        let mut show = |row, value| {
            see(row, cell(value)).map_err(|problem| Trouble::Value(row, cell(value).text().into(), problem))
        };
        if self.repetitions.is_empty() && values.len() == rows {
            return values.iter().enumerate().try_for_each(|(row, value)| show(row, value));
        }
        let (mut values, mut row, present) = (values.iter(), 0, self.column.max_def_level());
        for (index, &level) in self.definitions.iter().enumerate() {
            row += usize::from(index > 0 && self.repetitions.get(index).is_none_or(|&repeats| repeats == 0));
            if let Some(value) = (level == present && row < rows).then(|| values.next()).flatten() {
                show(row, value)?;
            }
        }
        Ok(())
    }
}

/// The decimal number that a short float stands for: 2546.88, and not 2546.879883.
fn widen(number: f32) -> f64 {
    if number.fract() == 0.0 { number.into() } else { number.to_string().parse().unwrap_or(f64::NAN) }
}

/// A two's complement integer, which saturates past 128 bits.
fn big_endian(bytes: &[u8]) -> i128 {
    let sign = -i128::from(bytes.first().is_some_and(|&byte| byte >= 0x80));
    bytes.iter().fold(sign, |number, &byte| number.saturating_mul(256).saturating_add(byte.into()))
}
