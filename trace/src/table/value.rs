//! Numbers as people write them.

use std::cell::{Cell, OnceCell};

use gloudsim_engine::units::QuantityError;
use gloudsim_engine::{Cpu, Memory, Money, Span, Time, Work};

use super::Plain;

/// What a file has shown of how it writes numbers. The first number that leaves no doubt settles the decimal mark.
#[derive(Debug, Default)]
pub struct Notation {
    /// Spreadsheets put semicolons between fields where the comma is the decimal mark.
    semicolons: bool,
    mark: Cell<Option<u8>>,
    /// The line that is being read.
    pub(super) line: Cell<u64>,
    /// The first number such as `2.048` that was taken for a fraction in a file with semicolons, and its line.
    doubt: OnceCell<(u64, String)>,
}

impl Notation {
    pub(super) fn for_delimiter(delimiter: u8) -> Notation {
        Notation { semicolons: delimiter == b';', ..Notation::default() }
    }

    /// At the end of the file: a line whose number was taken on trust that nothing bore out, and what is wrong.
    pub(super) fn doubt(&self) -> Option<(u64, String)> {
        let (line, text) = self.doubt.get().filter(|_| self.mark.get() != Some(b'.'))?;
        let (large, small) = (text.replace('.', ""), text.replace('.', ","));
        Some((*line, format!("between semicolons, {text:?} could be {large} or {small}; write it as one of those")))
    }

    /// Reads a finite number of either sign.
    #[inline]
    pub(crate) fn signed(&self, text: &[u8]) -> Result<f64, String> {
        Plain::of(text, |field| self.plain(field)).map_or_else(|| self.any_number(text), Ok)
    }

    /// Reads a number without a sign or an exponent, whose marks are in no doubt.
    #[inline(always)]
    pub(crate) fn plain(&self, field: Plain<'_>) -> Option<f64> {
        field.decimal(self.mark.get() == Some(b'.'))
    }

    #[inline(never)]
    fn any_number(&self, text: &[u8]) -> Result<f64, String> {
        let not_a_number = || QuantityError::NotANumber.to_string();
        let text = str::from_utf8(text).map_err(|_| not_a_number())?;
        if let Some(number) = text.parse::<f64>().ok().filter(|number| number.is_finite())
            && (self.mark.get() == Some(b'.') || !text.contains('.'))
        {
            return Ok(number);
        }
        let with_point = under_marks(text, '.', ',');
        if let (Some(number), Some(b'.')) = (with_point, self.mark.get()) {
            return Ok(number);
        }
        let (mark, number) = match (with_point, under_marks(text, ',', '.')) {
            (None, None) => return Err(not_a_number()),
            (Some(number), None) => (b'.', number),
            (None, Some(number)) => (b',', number),
            (Some(other), Some(number)) if other == number || self.mark.get() == Some(b',') => return Ok(number),
            (Some(number), Some(_)) if text.contains('.') => {
                if self.semicolons {
                    self.doubt.get_or_init(|| (self.line.get(), text.into()));
                    return Ok(number);
                }
                (b'.', number)
            }
            (Some(_), Some(number)) if self.semicolons => (b',', number),
            (Some(large), Some(small)) => {
                return Err(format!("it could be {large} or {small}; write it as one of those"));
            }
        };
        if self.mark.replace(Some(mark)).is_some_and(|earlier| earlier != mark) {
            return Err("the file has both . and , as decimal marks; expected one of them".into());
        }
        Ok(number)
    }
}

/// Reads a finite number with these marks for decimals and thousands.
fn under_marks(text: &str, decimal: char, thousands: char) -> Option<f64> {
    let parse = |text: &str| text.parse::<f64>().ok().filter(|number| number.is_finite());
    let (whole, fraction) = text.split_once(decimal).unwrap_or((text, "0"));
    let mut groups = whole.split([thousands, ' ', '\'', '\u{a0}', '\u{202f}']);
    let first = groups.next()?;
    if first.len() == whole.len() {
        return if decimal == '.' || whole.len() == text.len() { parse(text) } else { parse(&text.replace(',', ".")) };
    }
    let leads = (1..=3).contains(&first.len()) && !first.trim_start_matches('-').starts_with('0');
    let grouped =
        leads && groups.clone().all(|group| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit()));
    parse(&format!("{first}{}.{fraction}", groups.collect::<String>())).filter(|_| grouped)
}

/// Whether a field is a number in some notation.
pub(super) fn is_number(field: &[u8]) -> bool {
    field.iter().any(u8::is_ascii_digit)
        && str::from_utf8(field).is_ok_and(|text| under_marks(text, '.', ',').or(under_marks(text, ',', '.')).is_some())
}

/// What a field can be read as.
pub trait Value: Sized {
    /// Reads a field that is not empty. The error says what was expected.
    fn read(text: &[u8], notation: &Notation) -> Result<Self, String>;

    /// What [`Self::read`] gives for a valid field as programs write it, found quickly. `None` leaves it to that.
    #[inline(always)]
    fn plain(_field: Plain<'_>, _notation: &Notation) -> Option<Self> {
        None
    }
}

/// Finite and not negative.
impl Value for f64 {
    #[inline]
    fn read(text: &[u8], notation: &Notation) -> Result<f64, String> {
        let number = notation.signed(text)?;
        if number < 0.0 { Err(QuantityError::Negative.to_string()) } else { Ok(number) }
    }
}

/// A finite number of either sign.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Signed(pub f64);

impl Value for Signed {
    #[inline(always)]
    fn plain(field: Plain<'_>, notation: &Notation) -> Option<Signed> {
        match field.is_minus_one() {
            true => Some(Signed(-1.0)),
            false => notation.plain(field).map(Signed),
        }
    }

    #[inline]
    fn read(text: &[u8], notation: &Notation) -> Result<Signed, String> {
        notation.signed(text).map(Signed)
    }
}

impl Value for u64 {
    #[inline(always)]
    fn plain(field: Plain<'_>, _: &Notation) -> Option<u64> {
        field.integer()
    }

    #[inline]
    fn read(text: &[u8], notation: &Notation) -> Result<u64, String> {
        Plain::of(text, |field| field.integer()).map_or_else(|| any_integer(text, notation), Ok)
    }
}

#[inline(never)]
fn any_integer(text: &[u8], notation: &Notation) -> Result<u64, String> {
    if let Some(number) = str::from_utf8(text).ok().and_then(|text| text.parse().ok()) {
        return Ok(number);
    }
    if is_rounded(text) {
        return Err(ROUNDED.into());
    }
    let number = notation.signed(text).ok().and_then(whole_number);
    number.ok_or_else(|| "expected a whole number, not negative and of at most 19 digits".into())
}

/// A float as an integer, if it is one and small enough to be exact.
pub(crate) fn whole_number(number: f64) -> Option<u64> {
    (number.fract() == 0.0 && (0.0..9e15).contains(&number)).then_some(number as u64)
}

/// What to say about a field for which [`is_rounded`] holds.
pub(crate) const ROUNDED: &str = "a spreadsheet seems to have rounded it; expected all its digits";

/// Whether a field looks like `6.25181E+09`, which is what spreadsheets leave of a long id.
pub(crate) fn is_rounded(text: &[u8]) -> bool {
    matches!(text, [b'1'..=b'9', b'.' | b',', digits @ .., b'E', b'+', b'0'..=b'9', b'0'..=b'9']
        if digits.iter().all(u8::is_ascii_digit))
}

impl Value for u32 {
    #[inline(always)]
    fn plain(field: Plain<'_>, _: &Notation) -> Option<u32> {
        field.integer()?.try_into().ok()
    }

    #[inline]
    fn read(text: &[u8], notation: &Notation) -> Result<u32, String> {
        u32::try_from(u64::read(text, notation)?).map_err(|_| format!("expected at most {}", u32::MAX))
    }
}

impl Value for bool {
    fn read(text: &[u8], _: &Notation) -> Result<bool, String> {
        match &text.to_ascii_lowercase()[..] {
            b"true" | b"yes" | b"1" => Ok(true),
            b"false" | b"no" | b"0" => Ok(false),
            _ => Err("expected true or false".into()),
        }
    }
}

impl Value for String {
    fn read(text: &[u8], _: &Notation) -> Result<String, String> {
        utf8(text).map(Into::into)
    }
}

pub(crate) fn utf8(text: &[u8]) -> Result<&str, String> {
    str::from_utf8(text).map_err(|_| "expected text in UTF-8; save the file in that encoding".into())
}

macro_rules! quantities {
    ($($name:ident),*) => {$(
        impl Value for $name {
            #[inline(always)]
            fn plain(field: Plain<'_>, notation: &Notation) -> Option<$name> {
                $name::try_from_f64(notation.plain(field)?).ok()
            }

            #[inline]
            fn read(text: &[u8], notation: &Notation) -> Result<$name, String> {
                $name::try_from_f64(notation.signed(text)?).map_err(|error| error.to_string())
            }
        }
    )*};
}

quantities!(Time, Span, Work, Memory, Cpu, Money);

/// Whether a field is empty, or holds what R, SQL or a spreadsheet writes for no value. `NaN` is not among those.
#[inline]
pub(crate) fn is_missing(text: &[u8]) -> bool {
    text.first().is_none_or(|first| {
        !first.is_ascii_digit()
            && ["NA", "N/A", "NULL", "None", "\\N"].iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()))
    })
}
