//! Splits text into records and fields.

use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use csv_core::ReadRecordResult;

use super::marks::{BEFORE, Marks, STRIDE};
use super::plain::{Plain, WINDOW};
use crate::{TraceError, input};

/// The longest line that is read, in bytes.
pub const MAX_LINE_BYTES: usize = 16 << 20;

/// The delimiter that stands for any run of white space.
pub(crate) const BLANKS: u8 = b' ';

/// The delimiter that leaves each line whole, whatever quotes it holds.
pub(crate) const WHOLE_LINES: u8 = b'\n';

const BLOCK: usize = 1 << 16;

/// One record.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    text: &'a [u8],
    /// The place in `text` of the byte before its first field, and of the one after each field.
    bounds: &'a [u32],
    /// The line on which it starts.
    pub(crate) line: u64,
    /// Whether it starts with an unquoted `#`.
    pub(crate) remark: bool,
}

impl<'a> Record<'a> {
    #[inline]
    pub(crate) fn width(&self) -> usize {
        self.bounds.len() - 1
    }

    /// Its fields, with a byte between each two.
    #[inline]
    pub(crate) fn bytes(&self) -> &'a [u8] {
        &self.text[self.bounds[0].wrapping_add(1) as usize..self.bounds[self.width()] as usize]
    }

    /// A field as it stands, for a quick try at a number.
    #[inline(always)]
    pub(super) fn plain(&self, index: usize) -> Option<Plain<'a>> {
        let (end, start) = (*self.bounds.get(index + 1)?, self.bounds[index].wrapping_add(1));
        Plain::new(self.text.get(start as usize..start as usize + WINDOW)?, (end - start) as usize)
    }

    /// A field without the white space around it; empty past the last one.
    #[inline(always)]
    pub(crate) fn field(&self, index: usize) -> &'a [u8] {
        let Some(&end) = self.bounds.get(index + 1) else { return &[] };
        match &self.text[self.bounds[index].wrapping_add(1) as usize..end as usize] {
            field @ ([b'!'..=0xff] | [b'!'..=0xff, .., b'!'..=0xff]) => field,
            field => field.trim_ascii(),
        }
    }

    pub(crate) fn fields(self) -> impl Iterator<Item = &'a [u8]> + Clone {
        (0..self.width()).map(move |index| self.field(index))
    }

    /// The number of fields up to the last that holds something.
    pub(crate) fn filled_width(&self) -> usize {
        (0..self.width()).rfind(|&index| !self.field(index).is_empty()).map_or(0, |index| index + 1)
    }
}

/// A stream of records. Lines without quotes, which are nearly all, are split in place.
pub(crate) struct Records {
    pub(crate) path: PathBuf,
    source: Box<dyn Read + Send>,
    delimiter: u8,
    /// A block of the text, and then a stride of zeros.
    buffer: Vec<u8>,
    marks: Marks,
    /// The part of `buffer` that is still to be split.
    next: usize,
    end: usize,
    /// The position among the stops of the first that may lie in that part, and among the places of the last before it.
    next_stop: usize,
    last_place: usize,
    exhausted: bool,
    next_line: u64,
    /// The current record's bounds among the places, unless it had to be put together in `joined`.
    in_place: Option<Range<usize>>,
    joined: Vec<u8>,
    joined_bounds: Vec<u32>,
    line: u64,
    remark: bool,
    unquoter: Option<Box<csv_core::Reader>>,
}

impl Records {
    pub(crate) fn open(path: &Path, delimiter: u8) -> Result<Records, TraceError> {
        Ok(Records::new(path, input::open(path)?, delimiter))
    }

    pub(crate) fn new(path: &Path, source: Box<dyn Read + Send>, delimiter: u8) -> Records {
        Records {
            path: path.into(),
            source,
            delimiter,
            buffer: Vec::new(),
            marks: Marks { places: vec![BEFORE, 0], stops: vec![1] },
            next: 0,
            end: 0,
            next_stop: 0,
            last_place: 0,
            exhausted: false,
            next_line: 1,
            in_place: None,
            joined: Vec::new(),
            joined_bounds: vec![BEFORE],
            line: 0,
            remark: false,
            unquoter: None,
        }
    }

    /// The record that [`Self::advance`] found.
    #[inline(always)]
    pub(crate) fn record(&self) -> Record<'_> {
        let (text, bounds) = match self.in_place.clone() {
            Some(bounds) => (&self.buffer[..], &self.marks.places[bounds]),
            None => (&self.joined[..], &self.joined_bounds[..]),
        };
        Record { text, bounds, line: self.line, remark: self.remark }
    }

    /// Moves to the next record that holds something, if there is one.
    #[inline(always)]
    pub(crate) fn advance(&mut self) -> Result<bool, TraceError> {
        loop {
            if self.next >= self.end && self.exhausted {
                return Ok(false);
            }
            let stop_place = self.marks.stops[self.next_stop] as usize;
            let stop = self.marks.places[stop_place] as usize;
            // The byte after a carriage return is needed too.
            if stop + 1 >= self.end && !self.exhausted {
                self.refill()?;
                continue;
            }
            let first = self.buffer[self.next];
            (self.line, self.remark) = (self.next_line, first == b'#');
            if self.buffer[stop] == b'"' {
                if !self.unquote()? {
                    self.refill()?;
                    continue;
                }
            } else {
                self.in_place = Some(self.last_place..stop_place + 1);
                if self.delimiter == BLANKS {
                    self.split_at_blanks(stop);
                }
                self.pass_line_end(stop);
            }
            if first.is_ascii_alphanumeric() || self.record().filled_width() > 0 {
                return Ok(true);
            }
        }
    }

    #[inline(always)]
    fn pass_line_end(&mut self, at: usize) {
        self.next = (at + 1 + usize::from(self.buffer[at..at + 2] == *b"\r\n")).min(self.end);
        self.next_line += 1;
        while (self.marks.places[self.marks.stops[self.next_stop] as usize] as usize) < self.next {
            self.last_place = self.marks.stops[self.next_stop] as usize;
            self.next_stop += 1;
        }
    }

    fn split_at_blanks(&mut self, stop: usize) {
        let line = self.buffer[self.next..stop].trim_ascii();
        self.joined.resize(line.len(), 0);
        self.joined_bounds.resize(line.len() / 2 + 2, 0);
        let (joined, bounds) = (&mut self.joined[..], &mut self.joined_bounds[..]);
        // Each byte and bound is written, and kept only if it is wanted, since branches here are hard to predict.
        let (mut length, mut field, mut was_blank) = (0, 1, false);
        for &byte in line {
            let is_blank = byte.is_ascii_whitespace();
            (joined[length], bounds[field]) = (if is_blank { b' ' } else { byte }, length as u32);
            field += usize::from(is_blank & !was_blank);
            length += usize::from(!(is_blank & was_blank));
            was_blank = is_blank;
        }
        bounds[field] = length as u32;
        self.joined.truncate(length);
        self.joined_bounds.truncate(field + 1);
        self.use_joined();
    }

    fn use_joined(&mut self) {
        self.joined.extend([0; WINDOW]);
        self.in_place = None;
    }

    /// Splits a record that holds a quote. Returns false if it may go on past the buffer.
    fn unquote(&mut self) -> Result<bool, TraceError> {
        let delimiter = self.delimiter;
        let new = || Box::new(csv_core::ReaderBuilder::new().delimiter(delimiter).build());
        let reader = self.unquoter.get_or_insert_with(new);
        reader.reset();
        self.joined.clear();
        self.joined_bounds.truncate(1);
        let text = &self.buffer[self.next..self.end];
        let (mut used, mut piece, mut piece_ends) = (0, [0; 512], [0; 32]);
        let mut unquoted_bytes = 0;
        loop {
            let (result, read, written, ended) = reader.read_record(&text[used..], &mut piece, &mut piece_ends);
            used += read;
            let mut from = 0;
            for to in piece_ends[..ended].iter().map(|end| end - unquoted_bytes) {
                self.joined.extend_from_slice(&piece[from..to]);
                self.joined_bounds.push(self.joined.len() as u32);
                self.joined.push(delimiter);
                from = to;
            }
            self.joined.extend_from_slice(&piece[from..written]);
            unquoted_bytes += written;
            if used == text.len() && !self.exhausted {
                return Ok(false);
            }
            if matches!(result, ReadRecordResult::Record | ReadRecordResult::End) {
                break;
            }
        }
        self.joined.pop();
        let inner_lines = memchr::memchr_iter(b'\n', &self.joined).count();
        if inner_lines > 0 && memchr::memchr_iter(b'"', &text[..used]).count() % 2 == 1 {
            return Err(TraceError::at(&self.path, self.line, "a quote is opened and never closed"));
        }
        self.next_line += inner_lines as u64;
        self.use_joined();
        self.pass_line_end(self.next + used - 1);
        Ok(true)
    }

    /// Moves the unfinished record to the front, and reads at least as much again.
    fn refill(&mut self) -> Result<(), TraceError> {
        let kept = self.end - self.next;
        if kept > MAX_LINE_BYTES {
            let problem = format!("the line, or a quote in it, goes on past the limit of {} MiB", MAX_LINE_BYTES >> 20);
            return Err(TraceError::at(&self.path, self.next_line, problem));
        }
        self.buffer.copy_within(self.next..self.end, 0);
        (self.next, self.end) = (0, kept);
        let wanted = (2 * kept).clamp(BLOCK, MAX_LINE_BYTES + 2);
        self.buffer.resize(wanted + STRIDE, 0);
        while self.end < wanted && !self.exhausted {
            let read = self.source.read(&mut self.buffer[self.end..wanted]);
            let read = read.map_err(|error| input::read_error(&self.path, error))?;
            self.end += read;
            self.exhausted = read == 0;
        }
        self.buffer[self.end..][..STRIDE].fill(0);
        let splits = !matches!(self.delimiter, BLANKS | WHOLE_LINES);
        let (delimiter, quote) = if splits { (self.delimiter, b'"') } else { (b'\n', b'\n') };
        self.marks.find(&self.buffer, self.end, delimiter, quote);
        (self.next_stop, self.last_place) = (0, 0);
        Ok(())
    }
}
