//! Converts between padded and ragged batches. The CUDA twin is `kernels/pack.cu`.

use rayon::prelude::*;

use super::array::offsets_of;
use super::{Array, Element, MAX_LEN, Ops, Ragged, require};
use crate::cuda::operations::{PACK_THREADS, PACK_UNITS, PackLaunch, WriteMask};
use crate::cuda::{Geometry, Operations};
use crate::{Error, Result};

const WIDEST_LOAD_BYTES: usize = 16;

/// A batch whose rows are padded to one length. Each step of a row has `width` values.
#[derive(Debug)]
#[non_exhaustive]
pub struct Padded<T: Element> {
    /// `[rows, length, width]`
    pub values: Array<T>,
    /// `[rows, length]`: 1 for a step that is the row's own, and 0 for padding.
    pub mask: Array<u8>,
    /// The number of steps in each row.
    pub length: usize,
}

enum PackDirection<'a, T> {
    Pack,
    Unpack { fill: T, mask: &'a Array<u8> },
}

impl Ops {
    /// Keeps the first `lengths[i]` steps of row `i` of a `[rows, length, width]` batch.
    pub fn pack<T: Element>(
        &self,
        padded: &Array<T>,
        lengths: &[usize],
        width: usize,
    ) -> Result<Ragged<T, Array<T>>> {
        let length = self.padded_length("padded", padded, lengths, width)?;
        let offsets = offsets_of(lengths.iter().map(|steps| steps * width))?;
        let mut values = self.allocate("the rows", offsets[lengths.len()] as usize)?;
        if self.cuda.is_none() {
            let mut rest = values.host_mut();
            let rows = lengths.iter().filter_map(|steps| rest.split_off_mut(..steps * width));
            Vec::from_iter(rows).into_par_iter().enumerate().for_each(|(index, row)| {
                row.copy_from_slice(&padded.host()[index * length * width..][..row.len()]);
            });
        }
        let ragged = Ragged::from_parts(values, offsets);
        if let Some(cuda) = &self.cuda {
            launch(cuda, &ragged, padded, width, PackDirection::Pack)?;
        }
        Ok(ragged)
    }

    /// Pads each row with `fill` to `length` steps of `width` values. Without a `length`, it pads
    /// to the longest row. A row that is longer than `length` is an error.
    pub fn unpack<T: Element>(
        &self,
        ragged: &Ragged<T, Array<T>>,
        width: usize,
        length: Option<usize>,
        fill: T,
    ) -> Result<Padded<T>> {
        let lengths = self.ragged_lengths("ragged", ragged, width)?;
        let length = length.unwrap_or(lengths.iter().copied().max().unwrap_or(0));
        check_fit(&lengths, length)?;
        require(
            length.saturating_mul(width) <= MAX_LEN,
            "length",
            "a row must have under 2^31 values",
        )?;
        let steps = ragged.rows() * length;
        let mut values = self.allocate("the padded batch", steps * width)?;
        let mut mask = self.allocate("the mask", steps)?;
        if let Some(cuda) = &self.cuda {
            launch(cuda, ragged, &values, width, PackDirection::Unpack { fill, mask: &mask })?;
        } else if length > 0 {
            let rows = values.host_mut().par_chunks_mut(length * width);
            rows.zip(mask.host_mut().par_chunks_mut(length)).enumerate().for_each(
                |(index, (row, mask))| {
                    let (own, padding) = row.split_at_mut(lengths[index] * width);
                    own.copy_from_slice(&ragged.values().host()[ragged.range(index)]);
                    padding.fill(fill);
                    mask[..lengths[index]].fill(1);
                },
            );
        }
        Ok(Padded { values, mask, length })
    }

    /// Checks a padded batch, and returns the number of steps that each row has room for.
    pub(super) fn padded_length<T: Element>(
        &self,
        name: &str,
        padded: &Array<T>,
        lengths: &[usize],
        width: usize,
    ) -> Result<usize> {
        let (steps, rows) = (self.rows_of(name, padded, width)?, lengths.len());
        let length = steps.checked_div(rows).unwrap_or(0);
        require(
            length * rows == steps,
            name,
            format_args!("{steps} steps are not {rows} equal rows"),
        )?;
        require(length * width <= MAX_LEN, name, "a row must have under 2^31 values")?;
        check_fit(lengths, length).map(|()| length)
    }

    /// The number of steps in each row.
    pub(super) fn ragged_lengths<T: Element>(
        &self,
        name: &str,
        ragged: &Ragged<T, Array<T>>,
        width: usize,
    ) -> Result<Vec<usize>> {
        self.rows_of(name, ragged.values(), width)?;
        let steps = |row| {
            let len = ragged.range(row).len();
            require(
                len.is_multiple_of(width),
                name,
                format_args!("row {row} is not whole steps of {width}"),
            )?;
            Ok(len / width)
        };
        (0..ragged.rows()).map(steps).collect()
    }
}

fn check_fit(lengths: &[usize], length: usize) -> Result<()> {
    let Some(row) = lengths.iter().position(|&steps| steps > length) else { return Ok(()) };
    let problem = format!("it has {} steps, but the padded length is {length}", lengths[row]);
    Err(Error::input(format_args!("row {row}"), problem))
}

fn launch<T: Element>(
    cuda: &Operations,
    ragged: &Ragged<T, Array<T>>,
    padded: &Array<T>,
    width: usize,
    direction: PackDirection<T>,
) -> Result<()> {
    if padded.is_empty() {
        return Ok(());
    }
    let unit_bytes = WIDEST_LOAD_BYTES.min(1 << (width * size_of::<T>()).trailing_zeros());
    let (per_unit, row_values) = (unit_bytes / size_of::<T>(), padded.len() / ragged.rows());
    let offsets = Vec::from_iter(ragged.offsets().iter().map(|offset| offset / per_unit as u32));
    let offsets = cuda.queue.upload(&offsets)?;
    let mut launch = PackLaunch {
        fill: Default::default(),
        ragged: ragged.values().ptr().cast(),
        padded: padded.ptr().cast(),
        offsets: offsets.ptr(),
        padded_units: (padded.len() / per_unit) as u64,
        row_units: (row_values / per_unit) as u32,
        unit_bytes: unit_bytes as u32,
    };
    let mut kernel = &cuda.pack;
    if let PackDirection::Unpack { fill, mask } = direction {
        let fill = bytemuck::bytes_of(&fill);
        (kernel, launch.fill) = (&cuda.unpack, std::array::from_fn(|at| fill[at % fill.len()]));
        let arguments = WriteMask {
            offsets: offsets.ptr(),
            step_units: (width / per_unit) as u32,
            length: (row_values / width) as u32,
            steps: mask.len() as u64,
            mask: mask.ptr(),
        };
        let geometry = Geometry::new(
            [mask.len().div_ceil(WIDEST_LOAD_BYTES * PACK_THREADS), 1, 1],
            PACK_THREADS,
        );
        // SAFETY: the mask has a byte for each step of each row that the offsets describe.
        unsafe { cuda.queue.launch(&cuda.write_mask, geometry, &arguments)? };
    }
    let geometry =
        Geometry::new([(padded.len() / per_unit).div_ceil(PACK_UNITS), 1, 1], PACK_THREADS);
    // SAFETY: the offsets lie within the ragged values, and no row is longer than a padded one.
    unsafe { cuda.queue.launch(kernel, geometry, &launch) }
}
