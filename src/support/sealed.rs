//! The container of saved streams, which is sealed with a version and a checksum.
//!
//! ```text
//! magic: 8 bytes, version: u32 | content: CBOR | CRC-32 of all that: u32
//! ```
//!
//! Numbers outside the CBOR, and arrays within its byte strings, are little-endian. The content is
//! named by the fields of the structs that are saved. A field may be added with a default; any
//! other change needs a new version, and a way to read the old one.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::support::mapped::{FileFormat, too_new};

pub(crate) const DAMAGED: &str = "it is damaged or cut short";

pub(crate) fn seal(format: &FileFormat, content: &impl Serialize) -> Vec<u8> {
    let mut bytes = [&format.magic[..], &format.version.to_le_bytes()].concat();
    ciborium::into_writer(content, &mut bytes).expect("writing to memory succeeds");
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// Returns the version that the bytes claim to have, if they are of this format.
pub(crate) fn version(format: &FileFormat, bytes: &[u8]) -> Option<u32> {
    bytes.strip_prefix(format.magic)?.first_chunk().copied().map(u32::from_le_bytes)
}

pub(crate) fn open<T: DeserializeOwned>(format: &FileFormat, bytes: &[u8]) -> Result<T, String> {
    let rest = bytes.strip_prefix(format.magic).ok_or("it is not a snapshot of sayso")?;
    let (&version, rest) = rest.split_first_chunk().ok_or(DAMAGED)?;
    let version = u32::from_le_bytes(version);
    if version > format.version {
        return Err(too_new(version));
    }
    let (content, checksum) = rest.split_last_chunk().ok_or(DAMAGED)?;
    if crc32fast::hash(&bytes[..bytes.len() - checksum.len()]) != u32::from_le_bytes(*checksum) {
        return Err(DAMAGED.into());
    }
    ciborium::from_reader(content).map_err(|_| DAMAGED.into())
}

/// With `#[serde(with)]`, this stores a vector as one byte string, which is far faster than a list.
pub(crate) mod plain {
    use bytemuck::Pod;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<T: Pod, S: Serializer>(values: &[T], out: S) -> Result<S::Ok, S::Error> {
        out.serialize_bytes(bytemuck::cast_slice(values))
    }

    pub fn deserialize<'de, T: Pod, D: Deserializer<'de>>(input: D) -> Result<Vec<T>, D::Error> {
        let bytes = serde_bytes::ByteBuf::deserialize(input)?;
        if !bytes.len().is_multiple_of(size_of::<T>()) {
            return Err(D::Error::custom("a value is cut short"));
        }
        Ok(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
    }
}

/// This does the same for an array. By itself, serde takes arrays of only up to 32
/// values.
pub(crate) mod array {
    use serde::Deserializer;
    use serde::de::Error;

    pub use super::plain::serialize;

    pub fn deserialize<'de, T: bytemuck::Pod, D: Deserializer<'de>, const N: usize>(
        input: D,
    ) -> Result<[T; N], D::Error> {
        super::plain::deserialize(input)?.try_into().map_err(|_| D::Error::custom("wrong length"))
    }
}
