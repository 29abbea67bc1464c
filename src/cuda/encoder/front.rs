//! The launches from a batch's samples to its frames.

use half::bf16;

use super::kernels::*;
use super::{DeviceModel, dense, launch};
use crate::Result;
use crate::cuda::WARP;
use crate::cuda::blas::{Blas, Output};
use crate::cuda::queue::{Buffer, Geometry};
use crate::cuda::tables::{Places, Tables};

impl DeviceModel {
    fn features(&self, tables: &Tables, places: &Places) -> Result<Buffer> {
        let DeviceModel { queue, kernels, size, mel_tables, .. } = self;
        let features = queue.scratch::<f32>(tables.totals.hops * size.mel_bins)?;
        let [hann, twiddles, starts, offsets, weights] =
            mel_tables.each_ref().map(|table| table.address);
        launch(
            queue,
            &kernels.log_mel,
            Geometry::new(
                [tables.window_count(), tables.longest.hops.div_ceil(HOPS_PER_BLOCK), 1],
                HOPS_PER_BLOCK * WARP,
            ),
            &[
                places.windows,
                places.samples,
                hann,
                twiddles,
                starts,
                offsets,
                weights,
                features.address,
            ],
        )?;
        launch(
            queue,
            &kernels.normalise_features,
            Geometry::new([tables.lane_count(), 1, 1], HOP_GROUPS * size.mel_bins),
            &[places.lanes, places.windows, features.address],
        )?;
        Ok(features)
    }

    /// `out` has room for `[frames, width]` of bf16.
    pub(super) fn subsample(
        &self,
        blas: &mut Blas,
        tables: &Tables,
        places: &Places,
        out: &Buffer,
    ) -> Result<()> {
        let features = self.features(tables, places)?;
        let DeviceModel { queue, kernels, size, network, .. } = self;
        let rows = tables.totals.frames;
        let (module, channels) = (&network.subsampling, size.subsampling_channels);
        let points = [tables.totals.quarters * size.mel_bins / 4, rows * size.mel_bins / 8];
        let planes = [
            queue.scratch::<bf16>(points[0] * channels)?,
            queue.scratch::<bf16>(points[0] * channels)?,
        ];
        let [spread, mixed] = planes.each_ref().map(|plane| plane.address);
        let [first, second, third] = [&module.first, &module.depthwise[0], &module.depthwise[1]]
            .map(|filter| [filter.weights.address, filter.bias.address]);

        launch(
            queue,
            &kernels.subsample_twice,
            Geometry::new([tables.window_count(), tables.longest.quarters, 1], channels),
            &[places.windows, features.address, first[0], first[1], second[0], second[1], spread],
        )?;
        dense(blas, &module.pointwise[0], points[0], spread, mixed, Output::Bf16Relu)?;
        launch(
            queue,
            &kernels.subsample_last,
            Geometry::new([tables.window_count(), tables.longest.frames, 1], channels / 2),
            &[places.windows, mixed, third[0], third[1], spread],
        )?;
        dense(blas, &module.pointwise[1], points[1], spread, mixed, Output::Bf16Relu)?;
        dense(blas, &module.projection, rows, mixed, out.address, Output::Bf16)
    }
}
