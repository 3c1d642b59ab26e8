//! Encodes one column of a row group. Most columns of a run are constant, small counts, or times that do not compress,
//! and the parquet crate's own encoders spend longer on those than the simulation that makes them.

use std::fs::File;

use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedPageWriter, SerializedRowGroupWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

/// A chunk is compressed if so many bytes at the end of its largest page shrink by a third.
const SAMPLE_BYTES: usize = 8192;

/// A data page, and the dictionary that it may refer to.
pub(super) struct Chunk {
    description: ColumnDescPtr,
    rows: usize,
    /// Its page, and the number of values in that.
    dictionary: Option<(Vec<u8>, usize)>,
    data: Vec<u8>,
}

impl Chunk {
    /// Begins a chunk of `rows`, of which `gaps` are empty. The values of the others are to follow.
    pub fn new(description: ColumnDescPtr, rows: usize, gaps: &[u16]) -> Chunk {
        let mut data = Vec::new();
        if description.max_def_level() > 0 {
            let mut levels = Vec::new();
            if gaps.is_empty() || gaps.len() == rows {
                repeated(rows, gaps.is_empty().into(), &mut levels);
            } else {
                let bits = packed(rows, 1, &mut levels);
                bits.fill(u8::MAX);
                gaps.iter().for_each(|&gap| bits[usize::from(gap / 8)] &= !(1 << (gap % 8)));
            }
            data.extend((levels.len() as u32).to_le_bytes());
            data.extend(levels);
        }
        Chunk { description, rows, dictionary: None, data }
    }

    /// Adds numbers, which the file holds as `stored` gives them.
    pub fn numbers(&mut self, values: &[u64], stored: impl Fn(u64) -> [u8; 8]) {
        let first = values.first().copied().unwrap_or_default();
        let mut differing = 0;
        let narrow = values.chunks(512).all(|some| {
            differing = some.iter().fold(differing, |bits, value| bits | (value ^ first));
            differing < 256
        });
        if narrow {
            // Only the lowest byte differs, so that can be the position in a dictionary.
            let range = first & !differing..=first | differing;
            let (least, count) = (*range.start(), range.clone().count());
            self.look_up(range.flat_map(stored).collect(), count, values, least);
        } else {
            fill(grow(&mut self.data, 8 * values.len()), values, stored);
        }
    }

    /// Adds a dictionary `page` of `count` entries, and `values` that count from `first` at its first entry.
    pub fn look_up(&mut self, page: Vec<u8>, count: usize, values: &[u64], first: u64) {
        if values.is_empty() {
            return;
        }
        self.dictionary = Some((page, count));
        let width = if count <= 256 { 8 } else { 16 };
        self.data.push(width as u8);
        let data = &mut self.data;
        match count {
            1 => repeated(values.len(), 0, data),
            ..=256 => fill(packed(values.len(), width, data), values, |value| [(value - first) as u8]),
            _ => fill(packed(values.len(), width, data), values, |value| ((value - first) as u16).to_le_bytes()),
        }
    }

    pub fn append_to(self, group: &mut SerializedRowGroupWriter<'_, File>) -> Result<()> {
        let Chunk { description, rows, dictionary, data } = self;
        let mut snappy = snap::raw::Encoder::new();
        let largest = dictionary.as_ref().map(|(page, _)| page).filter(|page| page.len() > data.len()).unwrap_or(&data);
        let sample = &largest[largest.len().saturating_sub(SAMPLE_BYTES)..];
        let compressed = snappy.compress_vec(sample)?.len() * 3 < sample.len() * 2;

        let room = data.len() + dictionary.as_ref().map_or(0, |(page, _)| page.len());
        let mut sink = TrackedWrite::new(Vec::with_capacity(room + 256));
        let (mut pages, mut whole_size) = (SerializedPageWriter::new(&mut sink), 0);
        let mut write = |content: Vec<u8>, page: &dyn Fn(Bytes) -> Page| -> Result<i64> {
            let size = content.len();
            let content = if compressed { snappy.compress_vec(&content)? } else { content };
            let written = pages.write_page(CompressedPage::new(page(content.into()), size))?;
            whole_size += written.uncompressed_size as i64;
            Ok(written.offset as i64)
        };
        let encoding = if dictionary.is_some() { Encoding::RLE_DICTIONARY } else { Encoding::PLAIN };
        let dictionary_at = dictionary.map(|(page, count)| {
            let (num_values, encoding) = (count as u32, Encoding::PLAIN);
            write(page, &|buf| Page::DictionaryPage { buf, num_values, encoding, is_sorted: false })
        });
        let data_at = write(data, &|buf| Page::DataPage {
            buf,
            num_values: rows as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })?;

        let bytes = Bytes::from(sink.into_inner()?);
        let metadata = ColumnChunkMetaData::builder(description)
            .set_compression(if compressed { Compression::SNAPPY } else { Compression::UNCOMPRESSED })
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, encoding])
            .set_num_values(rows as i64)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(whole_size)
            .set_dictionary_page_offset(dictionary_at.transpose()?)
            .set_data_page_offset(data_at)
            .build()?;
        let (bytes_written, rows_written) = (bytes.len() as u64, rows as u64);
        let (bloom_filter, column_index, offset_index) = (None, None, None);
        let closed =
            ColumnCloseResult { bytes_written, rows_written, metadata, bloom_filter, column_index, offset_index };
        group.append_column(&bytes, closed)
    }
}

/// A run of `count` equal values of up to 8 bits, in Parquet's hybrid of run lengths and packed bits.
fn repeated(count: usize, value: u8, out: &mut Vec<u8>) {
    write_varint(count << 1, out);
    out.push(value);
}

/// A run of `count` values of `width` bits in that hybrid. Returns the room for them.
fn packed(count: usize, width: usize, out: &mut Vec<u8>) -> &mut [u8] {
    let eights = count.div_ceil(8);
    write_varint(eights << 1 | 1, out);
    grow(out, eights * width)
}

fn write_varint(mut number: usize, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

/// Appends so many zeros, and returns them.
fn grow(out: &mut Vec<u8>, bytes: usize) -> &mut [u8] {
    let start = out.len();
    out.resize(start + bytes, 0);
    &mut out[start..]
}

fn fill<const BYTES: usize>(room: &mut [u8], values: &[u64], stored: impl Fn(u64) -> [u8; BYTES]) {
    room.as_chunks_mut().0.iter_mut().zip(values).for_each(|(slot, &value)| *slot = stored(value));
}
