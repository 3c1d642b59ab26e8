//! Opens users' files.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use sirocco::inflate;

use crate::TraceError;

/// Files that hold a table in a form that is not read: how each begins, and what to do about it.
const OTHER_FORMS: [(&[u8], &str); 6] = [
    (b"PK\x03\x04", "it is a zip archive or a workbook; unpack it, or save the sheet as CSV"),
    (b"\xd0\xcf\x11\xe0", "it is an Excel workbook; save the sheet as CSV"),
    (b"BZh9", "it is compressed with bzip2; unpack it, or use gzip"),
    (b"\xfd7zXZ", "it is compressed with xz; unpack it, or use gzip"),
    (b"\x28\xb5\x2f\xfd", "it is compressed with zstd; unpack it, or use gzip"),
    (b"version https://git-lfs", "it is a Git LFS pointer; fetch the file itself with `git lfs pull`"),
];

/// Opens a file that can be read more than once.
pub(crate) fn open_raw(path: &Path) -> Result<File, TraceError> {
    let kind = path.metadata().map_err(|error| TraceError::io(path, error))?.file_type();
    if !kind.is_file() {
        let found = if kind.is_dir() { "a folder" } else { "a pipe or device" };
        return Err(TraceError::bad(path, format!("it is {found}; expected a file")));
    }
    File::open(path).map_err(|error| TraceError::io(path, error))
}

/// The text of a file, gzipped or not, without a byte-order mark. Pass its errors to [`read_error`].
pub(crate) fn open(path: &Path) -> Result<Box<dyn Read + Send>, TraceError> {
    let mut file = BufReader::with_capacity(1 << 16, open_raw(path)?);
    let start = file.fill_buf().map_err(|error| TraceError::io(path, error))?;
    if let Some((_, advice)) = OTHER_FORMS.iter().find(|(magic, _)| start.starts_with(magic)) {
        return Err(TraceError::bad(path, advice));
    }
    let bytes: Box<dyn Read + Send> =
        if start.starts_with(b"\x1f\x8b") { Box::new(Gunzip::new(file)) } else { Box::new(file) };
    Ok(Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)))
}

/// Inflates each member of a gzip file in turn, as files that were joined have several.
struct Gunzip(Option<inflate::Reader<BufReader<File>>>);

impl Gunzip {
    fn new(file: BufReader<File>) -> Gunzip {
        Gunzip(Some(inflate::Reader::new(sirocco::Format::Gzip, file)))
    }
}

impl Read for Gunzip {
    fn read(&mut self, text: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = self.0.as_mut().filter(|_| !text.is_empty()) {
            let read = member.read(text)?;
            if read > 0 || member.get_mut().fill_buf()?.is_empty() {
                return Ok(read);
            }
            if let Some(ended) = self.0.take() {
                *self = Gunzip::new(ended.into_inner());
            }
        }
        Ok(0)
    }
}

/// Explains an error from the reader that [`open`] returned.
pub(crate) fn read_error(path: &Path, error: io::Error) -> TraceError {
    if error.raw_os_error().is_some() {
        return TraceError::io(path, error);
    }
    TraceError::bad(path, format!("its gzip stream is cut off or damaged ({error}); copy or download it again"))
}

/// The BLAKE3 digest of a file as it is stored, in hex.
pub(crate) fn digest(path: &Path) -> Result<String, TraceError> {
    let mut hasher = blake3::Hasher::new();
    hasher.update_reader(open_raw(path)?).map_err(|error| TraceError::io(path, error))?;
    Ok(hasher.finalize().to_hex().to_string())
}
