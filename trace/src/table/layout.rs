//! The columns that a reader wants, and how a header or a first row is matched to them.

use super::records::Record;
use super::value::is_number;
use crate::error::quoted;

/// A column that a reader wants.
#[derive(Clone, Copy, Debug)]
pub struct Column {
    pub(crate) name: &'static str,
    aliases: &'static [&'static str],
    pub(crate) required: bool,
    /// Its place in a file without a header, if that is not its place in the layout.
    place: Option<usize>,
    /// Whether a row may end before it.
    pub(super) omissible: bool,
}

impl Column {
    /// A column that a header must have. Letter case, spaces and punctuation do not matter.
    pub const fn required(name: &'static str) -> Column {
        Column { name, aliases: &[], required: true, place: None, omissible: false }
    }

    /// A column that may be left out.
    pub const fn optional(name: &'static str) -> Column {
        Column { required: false, ..Column::required(name) }
    }

    /// Gives it other names.
    pub const fn or(self, aliases: &'static [&'static str]) -> Column {
        Column { aliases, ..self }
    }

    /// Gives its place, from 0, in a file without a header.
    pub const fn at(self, place: usize) -> Column {
        Column { place: Some(place), ..self }
    }

    /// Lets a row end before it, as rows that people type do where a last column is mostly empty.
    pub const fn omissible(self) -> Column {
        Column { omissible: true, ..self }
    }

    /// Whether `name` is this column's with a slip of the hand, or with another unit or none.
    fn resembles(&self, name: &str) -> bool {
        let plain = |name: &str| letters(name.as_bytes()).chars().take(64).collect::<String>();
        let (ours, theirs) = (plain(self.name), plain(name));
        let stem = self.name.split_once('_').map_or(self.name, |(stem, _)| stem);
        let slips = if ours.len() > 5 { 2 } else { 1 };
        strsim::osa_distance(&ours, &theirs) <= slips
            || theirs.starts_with(stem)
            || (theirs.len() >= 3 && ours.starts_with(&theirs))
            || name.split(|letter: char| !letter.is_alphanumeric()).any(|word| word.eq_ignore_ascii_case(stem))
    }
}

/// A name without its case and punctuation. What may be a unit stays, as in `length (µs)` and `cpu (%)`.
fn letters(name: &[u8]) -> String {
    let all = name
        .utf8_chunks()
        .flat_map(|chunk| chunk.valid().chars().chain(chunk.invalid().iter().map(|&byte| byte.into())));
    all.filter(|&letter| letter.is_alphanumeric() || letter == '%').map(|letter| letter.to_ascii_lowercase()).collect()
}

/// A kind of table.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// What messages call it.
    pub name: &'static str,
    /// The columns that are read.
    pub columns: &'static [Column],
    /// The rows by which a file without a header is known, with a letter for each field: `i` an integer, `n` a number,
    /// `t` text that is no number, `?` anything or nothing. With no shape, a header is required.
    pub shapes: &'static [&'static str],
}

/// For each column of a layout, its place in a file.
pub(crate) type Places = Vec<Option<usize>>;

impl Layout {
    /// Where the columns are among `names`.
    pub(crate) fn find<'a>(&self, names: impl Iterator<Item = &'a [u8]>) -> Places {
        let names: Vec<String> = names.map(letters).collect();
        let place = |known: &str| {
            let known = letters(known.as_bytes());
            names.iter().position(|name| *name == known)
        };
        // A column's own name goes before an alias.
        let any =
            |column: &Column| place(column.name).or_else(|| column.aliases.iter().copied().filter_map(place).min());
        self.columns.iter().map(any).collect()
    }

    /// The required columns that `places` lacks.
    pub(crate) fn lacking<'a>(&'a self, places: &'a Places) -> impl Iterator<Item = &'a Column> {
        self.columns.iter().zip(places).filter(|(column, place)| column.required && place.is_none()).map(|pair| pair.0)
    }

    /// Checks the names of a file's columns, and returns those that will not be read.
    pub(crate) fn check_names(&self, names: &[String], places: &Places) -> Result<Vec<String>, String> {
        let mut unread = Vec::new();
        for (place, name) in names.iter().enumerate() {
            if places.contains(&Some(place)) || name.is_empty() {
                continue;
            }
            let shown = quoted(name.as_bytes());
            for (column, found) in self.columns.iter().zip(places) {
                match found {
                    Some(other) if letters(names[*other].as_bytes()) == letters(name.as_bytes()) => {
                        return Err(format!("two columns are called {shown}; expected one"));
                    }
                    // Published traces have many columns that are not read, with names much like those that are.
                    None if self.shapes.is_empty() && column.resembles(name) => {
                        return Err(format!(
                            "unknown column {shown}; did you mean `{}`? If not, rename or remove it",
                            column.name
                        ));
                    }
                    _ => {}
                }
            }
            unread.push(shown);
        }
        match self.lacking(places).next() {
            Some(column) => Err(format!("there is no column `{}`; expected {}", column.name, self.expected())),
            None => Ok(unread),
        }
    }

    /// The columns, for a message.
    pub(crate) fn expected(&self) -> String {
        let list = |required| {
            let names = self.columns.iter().filter(|column| column.required == required).map(|column| column.name);
            names.collect::<Vec<_>>().join(", ")
        };
        match list(false).as_str() {
            "" => format!("the columns {}", list(true)),
            optional => format!("the columns {} (and, if wanted, {optional})", list(true)),
        }
    }

    /// Where the columns are in a file without a header that has `width` fields.
    pub(super) fn standard_places(&self, width: usize) -> Places {
        let place = |(index, column): (usize, &Column)| Some(column.place.unwrap_or(index)).filter(|&at| at < width);
        self.columns.iter().enumerate().map(place).collect()
    }

    /// The width of the shape that `record` has.
    pub(super) fn shape_of(&self, record: Record<'_>) -> Option<usize> {
        let fits = |(letter, field): (u8, &[u8])| match letter {
            b'i' => is_number(field) && (field[0] != b'0' || field.iter().all(|byte| b"0.,".contains(byte))),
            b'n' => is_number(field),
            // Such a field shows that the line was split at its decimal commas.
            _ if field.iter().any(|byte| b";\t|".contains(byte)) => false,
            b't' => !field.is_empty() && !is_number(field),
            _ => true,
        };
        let widths = record.filled_width()..=record.width();
        let has = |shape: &&&str| widths.contains(&shape.len()) && shape.bytes().zip(record.fields()).all(fits);
        self.shapes.iter().find(has).map(|shape| shape.len())
    }
}
