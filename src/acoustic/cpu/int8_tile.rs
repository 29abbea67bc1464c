//! The innermost loop of int8 products, for each instruction set.

use super::float_tile::{TILE_ROWS, Tile};
use super::isa::{Isa, IsaKind};
use crate::model::{DEPTH_GROUP, PANEL_WIDTH};

/// One step along the depth of a panel: a group of weights for each of its outputs.
type PanelStep = [i8; PANEL_WIDTH * DEPTH_GROUP];
/// A group of activations, as the instructions broadcast it.
pub(super) type TileGroup = u32;

/// Returns the offset that is added to each activation before it is stored. VNNI needs unsigned
/// activations.
pub(super) fn activation_offset(isa: Isa) -> i32 {
    match isa.kind() {
        #[cfg(target_arch = "x86_64")]
        IsaKind::Avx512Vnni | IsaKind::AvxVnni => 128,
        _ => 0,
    }
}

/// Computes `tile = rows × panel`, for at least the first `wanted` rows. Weights are from -127 to
/// 127, and so are activations before [`activation_offset`] is added. It also prefetches the
/// weights in `ahead`, because the memory bus would otherwise be idle after a panel's first tile.
pub(super) fn multiply(
    isa: Isa,
    rows: [&[TileGroup]; TILE_ROWS],
    wanted: usize,
    panel: &[i8],
    ahead: &[i8],
    tile: &mut Tile<i32>,
) {
    let panel = panel.as_chunks().0;
    match wanted {
        ..=2 => multiply_rows::<2>(isa, rows, panel, ahead, tile),
        3..=4 => multiply_rows::<4>(isa, rows, panel, ahead, tile),
        _ => multiply_rows::<TILE_ROWS>(isa, rows, panel, ahead, tile),
    }
}

fn multiply_rows<const ROWS: usize>(
    isa: Isa,
    rows: [&[TileGroup]; TILE_ROWS],
    panel: &[PanelStep],
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))] ahead: &[i8],
    tile: &mut Tile<i32>,
) {
    let rows: [&[TileGroup]; ROWS] = std::array::from_fn(|row| &rows[row][..panel.len()]);
    match isa.kind() {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: an `Isa` exists only if the processor has its instructions.
        IsaKind::Avx512Vnni => unsafe { x86::avx512_vnni(rows, panel, ahead, tile) },
        #[cfg(target_arch = "x86_64")]
        // SAFETY: as above.
        IsaKind::AvxVnni => unsafe { x86::avx_vnni(rows, panel, ahead, tile) },
        #[cfg(target_arch = "x86_64")]
        // SAFETY: as above.
        IsaKind::Avx2 => unsafe { x86::avx2(rows, panel, tile) },
        #[cfg(target_arch = "aarch64")]
        // SAFETY: an `Isa` exists only if the processor has its instructions.
        IsaKind::Neon => unsafe { arm::neon(rows, panel, tile) },
        IsaKind::Portable => portable(rows, panel, tile),
    }
}

fn portable<const ROWS: usize>(
    rows: [&[TileGroup]; ROWS],
    panel: &[PanelStep],
    tile: &mut Tile<i32>,
) {
    for (row, sums) in rows.iter().zip(tile) {
        sums.fill(0);
        for (group, step) in row.iter().zip(panel) {
            let group = group.to_ne_bytes().map(|byte| i32::from(byte as i8));
            for (sum, weights) in sums.iter_mut().zip(step.as_chunks::<DEPTH_GROUP>().0) {
                *sum += group.iter().zip(weights).map(|(a, &w)| a * i32::from(w)).sum::<i32>();
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::{PanelStep, Tile, TileGroup};

    #[target_feature(enable = "avx512f,avx512vnni")]
    pub fn avx512_vnni<const ROWS: usize>(
        rows: [&[TileGroup]; ROWS],
        panel: &[PanelStep],
        ahead: &[i8],
        tile: &mut Tile<i32>,
    ) {
        assert!(rows.iter().all(|row| row.len() == panel.len()));
        let mut sums = [[_mm512_setzero_si512(); 4]; ROWS];
        let stride = ahead.len().div_ceil(panel.len()).min(64);
        for (k, step) in panel.iter().enumerate() {
            _mm_prefetch::<_MM_HINT_T1>(ahead.as_ptr().wrapping_add(k * stride));
            let weights: [__m512i; 4] = cast(*step);
            for row in 0..ROWS {
                // SAFETY: each row is as long as the panel, as asserted above.
                let group = _mm512_set1_epi32(unsafe { *rows[row].get_unchecked(k) } as i32);
                for (sum, weights) in sums[row].iter_mut().zip(weights) {
                    *sum = _mm512_dpbusd_epi32(*sum, group, weights);
                }
            }
        }
        for row in 0..ROWS {
            tile[row] = cast(sums[row]);
        }
    }

    /// With 16 registers, the sums of a quarter of the panel's columns fit at a time.
    #[target_feature(enable = "avx2,avxvnni")]
    pub fn avx_vnni<const ROWS: usize>(
        rows: [&[TileGroup]; ROWS],
        panel: &[PanelStep],
        ahead: &[i8],
        tile: &mut Tile<i32>,
    ) {
        assert!(rows.iter().all(|row| row.len() == panel.len()));
        let stride = ahead.len().div_ceil(4 * panel.len()).min(64);
        let mut ahead = ahead.as_ptr();
        for part in 0..4 {
            let mut sums = [[_mm256_setzero_si256(); 2]; ROWS];
            for (k, step) in panel.iter().enumerate() {
                _mm_prefetch::<_MM_HINT_T1>(ahead);
                ahead = ahead.wrapping_add(stride);
                let weights: [__m256i; 2] = cast(step.as_chunks::<64>().0[part]);
                for row in 0..ROWS {
                    // SAFETY: each row is as long as the panel, as asserted above.
                    let group = _mm256_set1_epi32(unsafe { *rows[row].get_unchecked(k) } as i32);
                    for (sum, weights) in sums[row].iter_mut().zip(weights) {
                        *sum = _mm256_dpbusd_avx_epi32(*sum, group, weights);
                    }
                }
            }
            for row in 0..ROWS {
                tile[row].as_chunks_mut::<16>().0[part] = cast(sums[row]);
            }
        }
    }

    /// `maddubs` multiplies unsigned by signed bytes and saturates at 16 bits. Moving each weight's
    /// sign to its activation keeps both within 127, so a pair of products always fits.
    #[target_feature(enable = "avx2")]
    pub fn avx2<const ROWS: usize>(
        rows: [&[TileGroup]; ROWS],
        panel: &[PanelStep],
        tile: &mut Tile<i32>,
    ) {
        assert!(rows.iter().all(|row| row.len() == panel.len()));
        let ones = _mm256_set1_epi16(1);
        for part in 0..8 {
            let mut sums = [_mm256_setzero_si256(); ROWS];
            for (k, step) in panel.iter().enumerate() {
                let weights: __m256i = cast(step.as_chunks::<32>().0[part]);
                let magnitudes = _mm256_abs_epi8(weights);
                for row in 0..ROWS {
                    // SAFETY: each row is as long as the panel, as asserted above.
                    let group = _mm256_set1_epi32(unsafe { *rows[row].get_unchecked(k) } as i32);
                    let pairs = _mm256_maddubs_epi16(magnitudes, _mm256_sign_epi8(group, weights));
                    sums[row] = _mm256_add_epi32(sums[row], _mm256_madd_epi16(pairs, ones));
                }
            }
            for row in 0..ROWS {
                tile[row].as_chunks_mut::<8>().0[part] = cast(sums[row]);
            }
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod arm {
    use std::arch::aarch64::*;
    use std::arch::asm;

    use bytemuck::cast;

    use super::{PanelStep, Tile, TileGroup};

    #[target_feature(enable = "neon,dotprod")]
    pub fn neon<const ROWS: usize>(
        rows: [&[TileGroup]; ROWS],
        panel: &[PanelStep],
        tile: &mut Tile<i32>,
    ) {
        assert!(rows.iter().all(|row| row.len() == panel.len()));
        for part in 0..4 {
            let mut sums = [[vdupq_n_s32(0); 4]; ROWS];
            for (k, step) in panel.iter().enumerate() {
                let weights: [int8x16_t; 4] = cast(step.as_chunks::<64>().0[part]);
                for row in 0..ROWS {
                    // SAFETY: each row is as long as the panel, as asserted above.
                    let group = vdupq_n_u32(unsafe { *rows[row].get_unchecked(k) });
                    for (sum, weights) in sums[row].iter_mut().zip(weights) {
                        // SAFETY: the instruction touches only its registers. It is written in
                        // assembly because its intrinsic is not stable.
                        unsafe {
                            asm!(
                                "sdot {0:v}.4s, {1:v}.16b, {2:v}.16b",
                                inout(vreg) *sum, in(vreg) weights, in(vreg) group,
                                options(pure, nomem, nostack),
                            );
                        }
                    }
                }
            }
            for row in 0..ROWS {
                tile[row].as_chunks_mut::<16>().0[part] = cast(sums[row]);
            }
        }
    }
}
