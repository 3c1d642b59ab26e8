//! Text tables as people and spreadsheets save them.
//!
//! A table may be gzipped, have a byte-order mark, any line ending, blank lines, a title above its header, and commas,
//! semicolons, tabs, bars or blanks between its fields. Columns are found by name in any order and letter case.
//! Whatever is ambiguous is an error that names the file and the line.

mod head;
mod labels;
mod layout;
mod marks;
mod plain;
mod records;
mod value;

use std::fmt::Display;
use std::path::Path;

pub(crate) use head::{Head, Start};
pub(crate) use labels::{is_summary_label, speaks_of_summary};
pub use layout::{Column, Layout};
pub use plain::Plain;
pub use records::MAX_LINE_BYTES;
use records::Record;
pub(crate) use records::{Records, WHOLE_LINES};
pub use value::{Notation, Signed, Value};
pub(crate) use value::{ROUNDED, is_missing, is_rounded, utf8, whole_number};

use crate::TraceError;
use crate::error::quoted;

/// The most columns of a layout.
const MAX_COLUMNS: usize = 32;

/// A table that is read row by row.
pub struct Table {
    records: Records,
    layout: Layout,
    start: Start,
    /// The places again, where they are quick to reach. That of an absent column lies past every row.
    places: [u32; MAX_COLUMNS],
    notation: Notation,
    unread: Vec<String>,
}

/// Names a column: by its name, or faster by its position in the layout.
pub trait Key: Copy {
    /// The column's position among `columns`.
    fn position(self, columns: &[Column]) -> usize;
}

impl Key for usize {
    #[inline]
    fn position(self, _: &[Column]) -> usize {
        self
    }
}

impl Key for &str {
    fn position(self, columns: &[Column]) -> usize {
        columns.iter().position(|column| column.name == self).expect("a reader asks only for columns that it listed")
    }
}

impl Table {
    /// Opens a table with a header. A column that looks like a misspelling of one that is absent is an error.
    pub fn open(path: &Path, columns: &'static [Column]) -> Result<Table, TraceError> {
        Table::open_as(path, &Layout { name: "a table", columns, shapes: &[] })
    }

    /// Opens a table that needs no header if its layout has shapes.
    pub fn open_as(path: &Path, layout: &Layout) -> Result<Table, TraceError> {
        let head = Head::read(path)?;
        Table::open_at(path, layout, head.locate(layout).ok_or_else(|| head.explain(layout))?)
    }

    pub(crate) fn open_at(path: &Path, layout: &Layout, start: Start) -> Result<Table, TraceError> {
        if let Some((line, problem)) = &start.flaw {
            return Err(TraceError::at(path, *line, problem));
        }
        let unread = layout.check_names(&start.names, &start.places);
        let unread = unread.map_err(|problem| TraceError::at(path, start.first_line - 1, problem))?;
        let (records, notation) = (Records::open(path, start.delimiter)?, Notation::for_delimiter(start.delimiter));
        let place = |column| start.places.get(column).copied().flatten().map_or(u32::MAX, |place: usize| place as u32);
        let places = std::array::from_fn(place);
        Ok(Table { records, layout: *layout, start, places, notation, unread })
    }

    /// Whether the file has a column.
    #[inline]
    pub fn has(&self, column: impl Key) -> bool {
        self.start.places[column.position(self.layout.columns)].is_some()
    }

    /// The names, quoted, of the file's columns that the layout does not have.
    pub fn unread_columns(&self) -> &[String] {
        &self.unread
    }

    /// The next row, or `None` at the end.
    #[inline(always)]
    pub fn next_row(&mut self) -> Result<Option<Row<'_>>, TraceError> {
        while self.records.advance()? {
            let record = self.records.record();
            self.notation.line.set(record.line);
            // Files that were joined repeat their header.
            let header = &self.start.header;
            if record.line < self.start.first_line || !header.is_empty() && record.bytes() == header {
                continue;
            }
            if record.width() == self.start.width && !head::may_be_remark(record) || self.admits()? {
                return Ok(Some(self.row()));
            }
        }
        self.notation.doubt().map_or(Ok(None), |(line, problem)| Err(TraceError::at(&self.records.path, line, problem)))
    }

    /// Whether an unusual record is a row, or a remark to pass over.
    #[cold]
    fn admits(&self) -> Result<bool, TraceError> {
        let row = self.row();
        let (record, found, width) = (row.record, row.record.width(), self.start.width);
        if head::is_remark(record) {
            // Where a row starts with a name, `#7` may be one.
            if self.layout.shapes.is_empty() && found == width && record.filled_width() > 1 {
                return Err(
                    row.error("the line could be a comment or a row; delete it, or put its first field in quotes")
                );
            }
            return Ok(false);
        }
        let mut columns = self.layout.columns.iter().zip(&self.start.places);
        // A short row that ends in an empty field has lost one in the middle, which shifts the others.
        let ends_early = record.filled_width() == found
            && !self.start.names.is_empty()
            && columns.all(|(column, place)| column.omissible || place.is_none_or(|place| place < found))
            && self.start.places.contains(&Some(width - 1));
        if if found >= width { record.filled_width() <= width } else { ends_early } {
            return Ok(true);
        }
        let hint =
            if found > width && self.start.delimiter == b',' { " (quote a field that holds a comma)" } else { "" };
        Err(row.error(format!("{} has {found} fields; expected {width}{hint}", quoted(record.bytes()))))
    }

    /// The current row. The slow paths of a [`Row`] make their own, so that the caller's stays in registers.
    #[inline(always)]
    fn row(&self) -> Row<'_> {
        Row { table: self, record: self.records.record() }
    }

    #[inline(always)]
    fn place(&self, column: impl Key) -> usize {
        self.places[column.position(self.layout.columns)] as usize
    }

    #[inline(never)]
    fn read<T: Value>(&self, column: impl Key) -> Result<T, TraceError> {
        match self.row().bytes(column) {
            [] => Err(self.field_error(column, "expected a value")),
            text => T::read(text, &self.notation).map_err(|problem| self.field_error(column, problem)),
        }
    }

    #[cold]
    fn field_error(&self, column: impl Key, problem: impl Display) -> TraceError {
        let (row, name) = (self.row(), self.layout.columns[column.position(self.layout.columns)].name);
        match row.bytes(column) {
            [] => row.error(format!("`{name}` is empty: {problem}")),
            text => row.error(format!("`{name}` is {}: {problem}", quoted(text))),
        }
    }
}

/// A row of a [`Table`].
#[derive(Clone, Copy)]
pub struct Row<'a> {
    table: &'a Table,
    record: Record<'a>,
}

impl<'a> Row<'a> {
    /// Its line in the file, from 1.
    #[inline]
    pub fn line(&self) -> u64 {
        self.record.line
    }

    /// An error that names the file and this line.
    #[inline(always)]
    pub fn error(&self, problem: impl Display) -> TraceError {
        TraceError::at(&self.table.records.path, self.line(), problem)
    }

    /// An error that also names a column and its value.
    #[inline(always)]
    pub fn field_error(&self, column: impl Key, problem: impl Display) -> TraceError {
        self.table.field_error(column, problem)
    }

    /// A field without the white space around it. It is empty if the file lacks the column.
    #[inline(always)]
    pub fn bytes(&self, column: impl Key) -> &'a [u8] {
        self.record.field(self.table.place(column))
    }

    /// The same, as text.
    pub fn text(&self, column: impl Key) -> Result<&'a str, TraceError> {
        utf8(self.bytes(column)).map_err(|problem| self.field_error(column, problem))
    }

    /// A value that must be there.
    #[inline(always)]
    pub fn get<T: Value>(&self, column: impl Key) -> Result<T, TraceError> {
        self.plain(column).map_or_else(|| self.table.read(column), Ok)
    }

    /// A value, unless the column is absent or the field is empty, `NA` or `NULL`.
    #[inline(always)]
    pub fn optional<T: Value>(&self, column: impl Key) -> Result<Option<T>, TraceError> {
        match self.plain(column) {
            None if !is_missing(self.bytes(column)) => self.table.read(column).map(Some),
            value => Ok(value),
        }
    }

    /// A value as programs write it, or `None` for anything else.
    #[inline(always)]
    pub(crate) fn plain<T: Value>(&self, column: impl Key) -> Option<T> {
        T::plain(self.record.plain(self.table.place(column))?, &self.table.notation)
    }
}
