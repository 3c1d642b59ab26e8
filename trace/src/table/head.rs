//! Finds where a table starts in its file, and how its fields are separated.

use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};

use super::layout::{Layout, Places};
use super::records::{BLANKS, Record, Records};
use super::value::is_number;
use crate::error::quoted;
use crate::{TraceError, input};

const HEAD_BYTES: u64 = 1 << 16;

/// How many lines, apart from remarks, may stand above a table.
const MAX_TITLE_LINES: usize = 30;

/// How many rows of numbers show that a file is not the table that is looked for.
const MAX_STRANGE_ROWS: usize = 5;

const DELIMITERS: [u8; 5] = [b',', b';', b'\t', b'|', BLANKS];

/// The first bytes of a file's text.
pub(crate) struct Head {
    pub(crate) path: PathBuf,
    pub(crate) text: Vec<u8>,
}

/// How a table lies in its file.
#[derive(Clone, Debug)]
pub(crate) struct Start {
    pub(super) delimiter: u8,
    /// The first line that can hold a row.
    pub(crate) first_line: u64,
    pub(super) width: usize,
    pub(super) places: Places,
    /// The header's names, and its whole text. Both are empty where there is none.
    pub(super) names: Vec<String>,
    pub(super) header: Vec<u8>,
    /// A line above the first row that cannot be passed over as a title, and why.
    pub(super) flaw: Option<(u64, String)>,
}

impl Head {
    pub(crate) fn read(path: &Path) -> Result<Head, TraceError> {
        let mut text = Vec::new();
        input::open(path)?.take(HEAD_BYTES).read_to_end(&mut text).map_err(|error| input::read_error(path, error))?;
        Ok(Head { path: path.into(), text })
    }

    /// Shows `look` the first records under one delimiter, until it finds something.
    fn scan<T>(&self, delimiter: u8, mut look: impl FnMut(Record<'_>) -> Option<T>) -> Option<T> {
        if delimiter != BLANKS && delimiter != b',' && !self.text.contains(&delimiter) {
            return None;
        }
        let mut records = Records::new(&self.path, Box::new(Cursor::new(self.text.clone())), delimiter);
        let (mut titles, mut strange) = (0, 0);
        while titles <= MAX_TITLE_LINES && strange <= MAX_STRANGE_ROWS && records.advance().ok()? {
            let record = records.record();
            if let Some(found) = look(record) {
                return Some(found);
            }
            titles += usize::from(!is_remark(record));
            strange += usize::from(is_row(record, 4));
        }
        None
    }

    /// Where a table of this layout starts, if the file holds one.
    pub(crate) fn locate(&self, layout: &Layout) -> Option<Start> {
        let starts = DELIMITERS.into_iter().filter_map(|delimiter| {
            let mut above = Above::default();
            self.scan(delimiter, |record| above.next(layout, delimiter, record))
        });
        // A title that holds the right words is a poorer header than the real one.
        starts.min_by_key(|start| (start.delimiter == BLANKS, start.first_line))
    }

    /// Says why [`Self::locate`] found nothing.
    pub(crate) fn explain(&self, layout: &Layout) -> TraceError {
        self.near_miss([layout]).unwrap_or_else(|| {
            let expected = match layout.shapes.first() {
                Some(shape) => format!("rows of {} fields, or a header with {}", shape.len(), layout.expected()),
                None => format!("a header with {}", layout.expected()),
            };
            TraceError::bad(&self.path, format!("{}; expected {}: {expected}", self.describe(), layout.name))
        })
    }

    /// What is wrong with the line that has most of the names of one of the layouts, if any has one.
    pub(crate) fn near_miss<'a>(&self, layouts: impl IntoIterator<Item = &'a Layout>) -> Option<TraceError> {
        let mut best = (0, None);
        for (rank, layout) in layouts.into_iter().enumerate() {
            for delimiter in &DELIMITERS[..4] {
                self.scan(*delimiter, |record| {
                    let places = layout.find(record.fields());
                    let known = places.iter().flatten().count();
                    // One name, such as `time`, says little of any but the first layout.
                    if known > best.0 && (rank == 0 || 2 * known > places.len()) {
                        let problem = layout.check_names(&names(record), &places).err();
                        best = (known, problem.map(|problem| TraceError::at(&self.path, record.line, problem)));
                    }
                    None::<()>
                });
            }
        }
        best.1
    }

    /// How the file begins, for a message.
    pub(crate) fn describe(&self) -> String {
        match self.text.trim_ascii().split(|&byte| byte == b'\n').next() {
            None | Some([]) => "it is empty".into(),
            Some(line) => format!("it begins {}", quoted(line.trim_ascii())),
        }
    }
}

/// What the lines above a table have shown.
#[derive(Default)]
struct Above {
    flaw: Option<(u64, String)>,
    /// Each line that holds a number, and what its fields are.
    lines: Vec<(u64, Vec<Field>)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Field {
    Empty,
    Text,
    Number,
}

impl Above {
    /// The first line that would be a row if it stood under this header, as rows do in a file that was sorted.
    fn stray_row(&self, layout: &Layout, places: &Places) -> Option<(u64, String)> {
        let required = layout.columns.iter().zip(places).filter(|(column, _)| column.required);
        let (line, _) = self.lines.iter().find(|(_, fields)| {
            let mut values = required.clone().map(|(_, place)| place.and_then(|place| fields.get(place)));
            values.clone().any(|field| field == Some(&Field::Number))
                && values.all(|field| field.is_some_and(|&field| field != Field::Empty))
        })?;
        Some((*line, "the line stands above the header, and could be a title or a row; delete it, or move it".into()))
    }

    fn next(&mut self, layout: &Layout, delimiter: u8, record: Record<'_>) -> Option<Start> {
        let (width, line) = (record.width(), record.line);
        let start = |first_line, width, places, flaw| Start {
            delimiter,
            first_line,
            width,
            places,
            names: Vec::new(),
            header: Vec::new(),
            flaw,
        };
        let found = layout.find(record.fields());
        let is_prose = is_remark(record) && delimiter == BLANKS;
        if layout.lacking(&found).next().is_none() && found.iter().any(Option::is_some) && !is_prose {
            let flaw = if layout.shapes.is_empty() { self.stray_row(layout, &found) } else { self.flaw.take() };
            return Some(Start {
                names: names(record),
                header: record.bytes().into(),
                ..start(line + 1, width, found, flaw)
            });
        }
        if is_remark(record) || is_numbering(record) {
            return None;
        }
        if layout.shapes.is_empty() && record.fields().any(is_number) {
            let kind = |field: &[u8]| match field {
                [] => Field::Empty,
                _ if is_number(field) => Field::Number,
                _ => Field::Text,
            };
            self.lines.push((line, record.fields().map(kind).collect()));
        }
        // Bars without a header are a table in a text about something else.
        if let Some(width) = layout.shape_of(record).filter(|_| delimiter != b'|') {
            return Some(start(line, width, layout.standard_places(width), self.flaw.take()));
        }
        let shape = layout.shapes.first().filter(|_| self.flaw.is_none())?;
        let standard = layout.standard_places(usize::MAX);
        if is_row(record, shape.len()) {
            let problem =
                format!("{} is not a row of {}, which has {} fields", quoted(record.bytes()), layout.name, shape.len());
            self.flaw = Some((line, problem));
        } else if record.filled_width() >= shape.len()
            && found.iter().zip(standard).any(|(at, usual)| at.is_some() && *at != usual)
        {
            self.flaw = layout.check_names(&names(record), &found).err().map(|problem| (line, problem));
        }
        None
    }
}

fn names(record: Record<'_>) -> Vec<String> {
    record.fields().map(|name| String::from_utf8_lossy(name).into()).collect()
}

/// Whether a line is a comment, in the manner of shells or of the Standard Workload Format.
pub(super) fn is_remark(record: Record<'_>) -> bool {
    record.remark || record.bytes().first() == Some(&b';') && record.filled_width() > 0 && !record.field(0).is_empty()
}

/// The quick part of [`is_remark`].
#[inline(always)]
pub(super) fn may_be_remark(record: Record<'_>) -> bool {
    record.remark || record.bytes().first() == Some(&b';')
}

/// Whether a line is the header `0,1,2,...` that pandas gives a table without names.
fn is_numbering(record: Record<'_>) -> bool {
    record.width() > 2 && record.fields().enumerate().all(|(index, field)| field == index.to_string().as_bytes())
}

/// Whether a line holds too many numbers to be the title or header of a table of `width` columns.
fn is_row(record: Record<'_>, width: usize) -> bool {
    let (filled, numbers) =
        (record.fields().filter(|field| !field.is_empty()), record.fields().filter(|field| is_number(field)));
    let (filled, numbers) = (filled.count(), numbers.count());
    !is_remark(record) && numbers >= width.min(4) / 2 && filled >= width.min(3) && 3 * numbers >= filled
}
