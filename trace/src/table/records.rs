//! Splits text into records and fields.

use std::io::Read;
use std::path::{Path, PathBuf};

use csv_core::ReadRecordResult;
use wide::u8x16;

use crate::{TraceError, input};

/// The longest line that is read, in bytes.
pub const MAX_LINE_BYTES: usize = 16 << 20;

/// The delimiter that stands for any run of white space.
pub(crate) const BLANKS: u8 = b' ';

/// The delimiter that leaves each line whole, whatever quotes it holds.
pub(crate) const WHOLE_LINES: u8 = b'\n';

const BLOCK: usize = 1 << 17;

/// The bytes that are searched at once. As many zeros follow the text in the buffer.
const STRIDE: usize = 64;

/// One record.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    /// Its fields, with a byte between each two.
    pub(crate) bytes: &'a [u8],
    ends: &'a [u32],
    /// The line on which it starts.
    pub(crate) line: u64,
    /// Whether it starts with an unquoted `#`.
    pub(crate) remark: bool,
}

impl<'a> Record<'a> {
    #[inline]
    pub(crate) fn width(&self) -> usize {
        self.ends.len()
    }

    /// A field without the white space around it; empty past the last one.
    #[inline(always)]
    pub(crate) fn field(&self, index: usize) -> &'a [u8] {
        let Some(&end) = self.ends.get(index) else { return &[] };
        let start = if index == 0 { 0 } else { self.ends[index - 1] + 1 };
        match &self.bytes[start as usize..end as usize] {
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
    buffer: Vec<u8>,
    /// The part of `buffer` that is still to be split.
    next: usize,
    end: usize,
    exhausted: bool,
    next_line: u64,
    /// The current record: where it starts in `buffer`, unless it had to be put together in `joined`.
    start: Option<usize>,
    joined: Vec<u8>,
    ends: Vec<u32>,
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
            buffer: vec![0; STRIDE],
            next: 0,
            end: 0,
            exhausted: false,
            next_line: 1,
            start: None,
            joined: Vec::new(),
            ends: Vec::new(),
            line: 0,
            remark: false,
            unquoter: None,
        }
    }

    /// The record that [`Self::advance`] found.
    #[inline]
    pub(crate) fn record(&self) -> Record<'_> {
        let length = self.ends.last().map_or(0, |&end| end as usize);
        let bytes = self.start.map_or(&self.joined[..], |start| &self.buffer[start..start + length]);
        Record { bytes, ends: &self.ends, line: self.line, remark: self.remark }
    }

    /// Moves to the next record that holds something, if there is one.
    #[inline]
    pub(crate) fn advance(&mut self) -> Result<bool, TraceError> {
        loop {
            let stop = self.split_to_stop();
            // The byte after a carriage return is needed too.
            if stop + 1 >= self.end && !self.exhausted {
                self.refill()?;
                continue;
            }
            if self.next >= self.end {
                return Ok(false);
            }
            (self.line, self.remark) = (self.next_line, self.buffer[self.next] == b'#');
            if self.buffer[stop] == b'"' {
                if !self.unquote()? {
                    self.refill()?;
                    continue;
                }
            } else {
                self.ends.push((stop - self.next) as u32);
                self.start = Some(self.next);
                if self.delimiter == BLANKS {
                    self.split_at_blanks(stop);
                }
                self.pass_line_end(stop);
            }
            if self.record().fields().any(|field| !field.is_empty()) {
                return Ok(true);
            }
        }
    }

    #[inline]
    fn pass_line_end(&mut self, at: usize) {
        self.next = (at + 1 + usize::from(self.buffer[at..at + 2] == *b"\r\n")).min(self.end);
        self.next_line += 1;
    }

    /// Notes each delimiter up to the first line end or quote, and returns the place of that, or the end of the text.
    #[inline]
    fn split_to_stop(&mut self) -> usize {
        let splits = !matches!(self.delimiter, BLANKS | WHOLE_LINES);
        let (delimiter, quote) = if splits { (self.delimiter, b'"') } else { (b'\n', b'\n') };
        self.ends.clear();
        let mut at = self.next;
        while at < self.end {
            let (mut delimiters, mut stops) = (0, 0);
            for (index, bytes) in self.buffer[at..at + STRIDE].as_chunks::<16>().0.iter().enumerate() {
                let is = |byte| u8x16::new(*bytes).cmp_eq(u8x16::splat(byte));
                let bits = |found: u8x16| u64::from(found.move_mask() as u16) << (16 * index);
                delimiters |= bits(is(delimiter));
                stops |= bits(is(b'\n') | is(b'\r') | is(quote));
            }
            delimiters &= !stops & stops.wrapping_sub(1);
            let (base, total) = ((at - self.next) as u32, self.ends.len() + delimiters.count_ones() as usize);
            // Eight at a time, wanted or not, since a loop over just those that are there is hard to predict.
            while self.ends.len() < total {
                self.ends.extend_from_slice(&std::array::from_fn::<_, 8, _>(|_| {
                    let place = base + delimiters.trailing_zeros();
                    delimiters &= delimiters.wrapping_sub(1);
                    place
                }));
            }
            self.ends.truncate(total);
            if stops != 0 {
                return at + stops.trailing_zeros() as usize;
            }
            at += STRIDE;
        }
        self.end
    }

    fn split_at_blanks(&mut self, stop: usize) {
        let words = self.buffer[self.next..stop].split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        join(words, &mut self.joined, &mut self.ends);
        self.start = None;
    }

    /// Splits a record that holds a quote. Returns false if it may go on past the buffer.
    fn unquote(&mut self) -> Result<bool, TraceError> {
        let delimiter = self.delimiter;
        let new = || Box::new(csv_core::ReaderBuilder::new().delimiter(delimiter).build());
        let reader = self.unquoter.get_or_insert_with(new);
        reader.reset();
        self.joined.clear();
        self.ends.clear();
        let text = &self.buffer[self.next..self.end];
        let (mut used, mut piece, mut piece_ends) = (0, [0; 512], [0; 32]);
        let mut unquoted_bytes = 0;
        loop {
            let (result, read, written, ended) = reader.read_record(&text[used..], &mut piece, &mut piece_ends);
            used += read;
            let mut from = 0;
            for to in piece_ends[..ended].iter().map(|end| end - unquoted_bytes) {
                self.joined.extend_from_slice(&piece[from..to]);
                self.ends.push(self.joined.len() as u32);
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
        self.start = None;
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
        Ok(())
    }
}

fn join<'a>(fields: impl Iterator<Item = &'a [u8]>, joined: &mut Vec<u8>, ends: &mut Vec<u32>) {
    joined.clear();
    ends.clear();
    for field in fields {
        joined.extend_from_slice(field);
        ends.push(joined.len() as u32);
        joined.push(b' ');
    }
    joined.pop();
}
