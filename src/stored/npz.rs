//! Reads NumPy's archives of arrays.

use std::io::{self, BufReader, Read, Seek};

use half::f16;
use npyz::{NpyFile, Order};
use zip::ZipArchive;

use super::StoredScores;

pub(super) fn read(
    file: impl Read + Seek,
) -> io::Result<impl Iterator<Item = io::Result<StoredScores>>> {
    let mut archive = ZipArchive::new(file)?;
    Ok((0..archive.len()).map(move |index| {
        let entry = archive.by_index(index)?;
        let key = entry.name()?.trim_end_matches(".npy").to_owned();
        let matrix = read_matrix(BufReader::new(entry));
        let (labels, values) =
            matrix.map_err(|error| io::Error::other(format!("{}: {error}", key.escape_debug())))?;
        Ok(StoredScores { key, labels, values })
    }))
}

/// Returns the number of columns, and the values in row-major order.
fn read_matrix(bytes: impl Read) -> io::Result<(usize, Vec<f32>)> {
    let array = NpyFile::new(bytes)?;
    let (&[rows, columns] | &[1, rows, columns]) = array.shape() else {
        return Err(io::Error::other(format!(
            "its shape is {:?}, not [frames, labels]",
            array.shape()
        )));
    };
    let (rows, columns, order) = (rows as usize, columns as usize, array.order());
    let values: Vec<f32> = match array.dtype().num_bytes() {
        Some(2) => array.into_vec::<f16>()?.into_iter().map(f16::to_f32).collect(),
        Some(8) => array.into_vec::<f64>()?.into_iter().map(|value| value as f32).collect(),
        _ => array.into_vec()?,
    };
    Ok(match order {
        Order::C => (columns, values),
        Order::Fortran => (
            columns,
            (0..values.len()).map(|at| values[at % columns * rows + at / columns]).collect(),
        ),
    })
}
