//! Reads chosen columns of a stored table, a row at a time.

use std::fmt;
use std::fs::File;
use std::path::Path;

use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::file::reader::{FileReader, SerializedFileReader};

use crate::Error;
use crate::error::Problem;

/// One value, as its file holds it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Field<'a> {
    Empty,
    Text(&'a str),
    Whole(u64),
    Real(f64),
}

impl<'a> Field<'a> {
    pub(crate) fn optional_number(self) -> Result<Option<f64>, Problem> {
        Ok(match self {
            Field::Empty => None,
            Field::Text(text) => {
                let number = text.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
                Some(number.ok_or_else(|| format!("expected a number, found {text:?}"))?)
            }
            Field::Whole(number) => Some(number as f64),
            Field::Real(number) => Some(number),
        })
    }

    pub(crate) fn number(self) -> Result<f64, Problem> {
        Ok(self.optional_number()?.ok_or("expected a number, found an empty field")?)
    }

    /// The text, or the digits of a number.
    pub(crate) fn text(self) -> std::borrow::Cow<'a, str> {
        match self {
            Field::Empty => "".into(),
            Field::Text(text) => text.into(),
            Field::Whole(number) => number.to_string().into(),
            Field::Real(number) => number.to_string().into(),
        }
    }
}

/// As [`Field::text`].
impl fmt::Display for Field<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Field::Whole(number) => f.write_str(itoa::Buffer::new().format(*number)),
            _ => f.write_str(&self.text()),
        }
    }
}

/// Calls `each` with the fields `columns` of every row of the table at `path`.
pub(crate) fn read<const N: usize>(
    path: &Path,
    columns: [&str; N],
    mut each: impl FnMut([Field<'_>; N]) -> Result<(), Problem>,
) -> Result<(), Error> {
    let parquet = path.extension().is_some_and(|extension| extension == "parquet");
    let read = if parquet { read_parquet(path, columns, &mut each) } else { read_csv(path, columns, &mut each) };
    read.map_err(Error::reading(path))
}

fn positions(wanted: &[&str], found: &[&str]) -> Result<Vec<usize>, String> {
    let position =
        |name| found.iter().position(|found| found == name).ok_or_else(|| format!("it has no column {name}"));
    wanted.iter().map(position).collect()
}

fn read_csv<const N: usize>(
    path: &Path,
    columns: [&str; N],
    each: &mut impl FnMut([Field<'_>; N]) -> Result<(), Problem>,
) -> Result<(), Problem> {
    let mut reader = csv::ReaderBuilder::new().buffer_capacity(1 << 17).from_path(path)?;
    let positions = positions(&columns, &reader.headers()?.iter().collect::<Vec<_>>())?;
    let mut record = csv::StringRecord::new();
    while reader.read_record(&mut record)? {
        let field = |index: usize| match &record[positions[index]] {
            "" => Field::Empty,
            text => Field::Text(text.strip_prefix('\'').unwrap_or(text)),
        };
        let line = record.position().map_or(0, csv::Position::line);
        each(std::array::from_fn(field)).map_err(|problem| format!("line {line}: {problem}"))?;
    }
    Ok(())
}

/// One column of a row group.
enum Values {
    Text(Vec<Option<ByteArray>>),
    Whole(Vec<Option<i64>>),
    Real(Vec<Option<f64>>),
}

fn read_parquet<const N: usize>(
    path: &Path,
    columns: [&str; N],
    each: &mut impl FnMut([Field<'_>; N]) -> Result<(), Problem>,
) -> Result<(), Problem> {
    let reader = SerializedFileReader::new(File::open(path)?)?;
    let found = reader.metadata().file_metadata().schema_descr().columns();
    let positions = positions(&columns, &found.iter().map(|column| column.name()).collect::<Vec<_>>())?;
    for group in 0..reader.num_row_groups() {
        let group = reader.get_row_group(group)?;
        let rows = usize::try_from(group.metadata().num_rows())?;
        let load = |&position: &usize| match group.get_column_reader(position)? {
            ColumnReader::ByteArrayColumnReader(reader) => values(reader, rows).map(Values::Text),
            ColumnReader::Int64ColumnReader(reader) => values(reader, rows).map(Values::Whole),
            ColumnReader::DoubleColumnReader(reader) => values(reader, rows).map(Values::Real),
            _ => Err(format!("column {} has a type that no run writes", found[position].name()).into()),
        };
        let loaded: Vec<Values> = positions.iter().map(load).collect::<Result<_, Problem>>()?;
        for row in 0..rows {
            let mut fields = [Field::Empty; N];
            for (field, values) in fields.iter_mut().zip(&loaded) {
                let value = match values {
                    Values::Text(texts) => texts[row].as_ref().map(ByteArray::as_utf8).transpose()?.map(Field::Text),
                    Values::Whole(numbers) => numbers[row].map(|number| Field::Whole(number.cast_unsigned())),
                    Values::Real(numbers) => numbers[row].map(Field::Real),
                };
                *field = value.unwrap_or(Field::Empty);
            }
            each(fields)?;
        }
    }
    Ok(())
}

fn values<T: DataType>(mut reader: ColumnReaderImpl<T>, rows: usize) -> Result<Vec<Option<T::T>>, Problem> {
    let (mut present, mut values) = (Vec::new(), Vec::new());
    if reader.read_records(rows, Some(&mut present), None, &mut values)?.0 != rows {
        return Err("a column is cut short".into());
    }
    // A column without empty cells stores no such levels.
    present.resize(rows, 1);
    let mut values = values.into_iter();
    Ok(present.iter().map(|&level| if level > 0 { values.next() } else { None }).collect())
}
