//! Recordings and packets from Python.

use std::io::{self, Cursor, Read};
use std::path::PathBuf;
use std::{ptr, slice};

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use sayso::{AudioFile, Encoding, RawFormat, ReadOptions};

use crate::convert::{ConfigError, InputError, OrRaise};
use crate::exit::call_python;

/// Each read of a file object takes the interpreter's lock, so they are few and large.
const BYTES_AT_ONCE: usize = 1 << 20;

/// A recording that has not been opened yet.
#[pyclass(module = "sayso._native")]
pub struct Audio(Option<Recording>);

pub struct Recording {
    source: Source,
    name: String,
    raw: Option<RawFormat>,
}

#[derive(FromPyObject)]
enum Source {
    Bytes(PyBackedBytes),
    Path(PathBuf),
    Array(SharedArray),
    FileObject(Py<PyAny>),
}

/// The memory of a contiguous NumPy array.
struct SharedArray {
    /// NumPy neither frees nor moves the memory of an array that has a reference.
    _array: Py<PyAny>,
    address: usize,
    len: usize,
}

struct FileObject(Py<PyAny>);

#[pyclass(module = "sayso._native")]
pub struct PcmDecoder(sayso::PcmDecoder);

#[pymethods]
impl Audio {
    /// Samples without a header have a `raw` format, which is their encoding, rate and channels.
    #[new]
    fn new(source: Source, name: String, raw: Option<(String, u32, usize)>) -> PyResult<Self> {
        let format = |(name, rate, channels): (String, _, _)| {
            RawFormat::new(encoding(&name)?, rate, channels).or_raise()
        };
        Ok(Self(Some(Recording { source, name, raw: raw.map(format).transpose()? })))
    }
}

impl Audio {
    pub fn take(&mut self) -> Recording {
        self.0.take().expect("the package uses each recording once")
    }

    pub fn put_back(&mut self, recording: Recording) {
        self.0 = Some(recording);
    }
}

impl Recording {
    pub fn open(self, mut options: ReadOptions) -> sayso::Result<AudioFile> {
        options.raw = self.raw;
        match self.source {
            Source::Path(path) => AudioFile::open_with(path, &options),
            Source::Bytes(bytes) => {
                AudioFile::from_reader_with(self.name, Cursor::new(bytes), &options)
            }
            Source::Array(array) => {
                AudioFile::from_reader_with(self.name, Cursor::new(array), &options)
            }
            Source::FileObject(file) => {
                let reader = io::BufReader::with_capacity(BYTES_AT_ONCE, FileObject(file));
                AudioFile::from_reader_with(self.name, reader, &options)
            }
        }
    }
}

impl<'py> FromPyObject<'_, 'py> for SharedArray {
    type Error = PyErr;

    fn extract(array: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let interface = array.getattr("__array_interface__")?;
        if !interface.get_item("strides")?.is_none() {
            return Err(InputError::new_err("the array is not contiguous"));
        }
        let (address, _is_read_only): (usize, bool) = interface.get_item("data")?.extract()?;
        let len = array.getattr("nbytes")?.extract()?;
        Ok(Self { _array: array.to_owned().unbind(), address, len })
    }
}

impl AsRef<[u8]> for SharedArray {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the array keeps so many bytes there, and the package shares none that is about to change.
        unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(self.address), self.len) }
    }
}

impl Read for FileObject {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let read = |py: Python| {
            let bytes = self.0.bind(py).call_method1("read", (out.len(),))?;
            PyResult::Ok(bytes.extract::<PyBackedBytes>()?)
        };
        let bytes = call_python(read).ok_or(io::ErrorKind::BrokenPipe)?;
        let bytes = bytes.map_err(|error| io::Error::other(error.to_string()))?;
        let too_many = || io::Error::other("read() has given more bytes than it was asked for");
        out.get_mut(..bytes.len()).ok_or_else(too_many)?.copy_from_slice(&bytes);
        Ok(bytes.len())
    }
}

#[pymethods]
impl PcmDecoder {
    #[new]
    fn new(name: &str) -> PyResult<Self> {
        encoding(name).map(sayso::PcmDecoder::new).map(Self)
    }

    /// Returns the samples as f32le.
    fn decode(&mut self, packet: &[u8]) -> Vec<u8> {
        self.0.decode(packet).into_iter().flat_map(f32::to_le_bytes).collect()
    }
}

fn encoding(name: &str) -> PyResult<Encoding> {
    serde_json::from_value(name.to_lowercase().into())
        .map_err(|error| ConfigError::new_err(format!("encoding: {error}")))
}
