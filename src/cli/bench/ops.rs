//! `sayso bench ops` times the library's sequence operations, on arrays that are already on the
//! device.

use std::time::{Duration, Instant};

use serde::Serialize;

use crate::cli::status::Status;
use crate::cli::stdout::print;
use crate::config::Format;
use crate::ops::{Activations, CtcBatch, CtcWorkspace, Ops, Ragged, f16};
use crate::{Config, Result, output};

const TRIAL_LENGTH: Duration = Duration::from_millis(40);
const TRIALS: usize = 5;

/// Each shape is the number of frames, items, classes and labels.
const CTC_SHAPES: [[usize; 4]; 4] =
    [[50, 8, 32, 10], [400, 64, 1025, 80], [1000, 32, 29, 250], [4000, 16, 1025, 1000]];
/// Each shape is the number of rows, the number of classes, and k.
const TOP_K_SHAPES: [[usize; 3]; 4] =
    [[32, 1025, 4], [16_000, 1025, 16], [2048, 8193, 8], [256, 128_000, 64]];
/// Each shape is the number of rows, the longest row's length, and the width. The shortest row is
/// half as long as the longest.
const PACK_SHAPES: [[usize; 3]; 3] = [[512, 3000, 80], [256, 400, 1024], [512, 160_000, 1]];

#[derive(Serialize)]
struct OperationTiming<'a> {
    operation: &'a str,
    shape: &'a [usize],
    microseconds: f64,
}

struct Bench {
    ops: Ops,
    format: Format,
}

pub(super) fn run(config: &Config) -> Result<Status> {
    let bench = Bench { ops: Ops::new(config.all_devices()[0])?, format: config.commands.format };
    CTC_SHAPES.iter().try_for_each(|shape| bench.ctc(shape))?;
    TOP_K_SHAPES.iter().try_for_each(|shape| bench.top_k(shape))?;
    PACK_SHAPES.iter().try_for_each(|shape| bench.pack(shape))?;
    Ok(Status::Success)
}

impl Bench {
    fn ctc(&self, shape @ &[frames, items, classes, labels]: &[usize; 4]) -> Result<()> {
        let (values, lengths) =
            (&self.ops.upload(&noise(frames * items * classes))?, &vec![frames; items]);
        let label = |at: usize| 1 + pseudo_random(at) % (classes as u32 - 1);
        let labels =
            &Ragged::from_iter((0..items).map(|item| (item * labels..).take(labels).map(label)));
        let batch = CtcBatch::new(Activations::TimeMajor { values, lengths }, labels, classes, 0);
        let mut workspace = CtcWorkspace::default();
        self.time("ctc_loss", shape, || self.ops.ctc_loss(&batch, &mut workspace))
    }

    fn top_k(&self, shape @ &[rows, classes, k]: &[usize; 3]) -> Result<()> {
        let logits = noise(rows * classes);
        let logits_f16 =
            self.ops.upload(&Vec::from_iter(logits.iter().copied().map(f16::from_f32)))?;
        let logits = self.ops.upload(&logits)?;
        self.time("top_k_f32", shape, || self.ops.top_k(&logits, classes, k))?;
        self.time("top_k_f16", shape, || self.ops.top_k(&logits_f16, classes, k))
    }

    fn pack(&self, shape @ &[rows, longest, width]: &[usize; 3]) -> Result<()> {
        let lengths = Vec::from_iter((0..rows).map(|row| longest - longest / 2 * row / rows));
        let padded = self.ops.upload(&noise(rows * longest * width))?;
        let ragged = self.ops.pack(&padded, &lengths, width)?;
        self.time("pack", shape, || self.ops.pack(&padded, &lengths, width))?;
        self.time("unpack", shape, || self.ops.unpack(&ragged, width, None, 0.0))
    }

    /// Prints the time of one call, as the median of several trials that follow a warm-up.
    fn time<T>(
        &self,
        operation: &str,
        shape: &[usize],
        mut call: impl FnMut() -> Result<T>,
    ) -> Result<()> {
        let mut time_per_call = |calls: u32| {
            let start = Instant::now();
            (0..calls).try_for_each(|_| call().map(drop))?;
            self.ops.synchronize().map(|()| start.elapsed() / calls)
        };
        let calls = TRIAL_LENGTH
            .div_duration_f64(time_per_call(1).and_then(|_| time_per_call(1))?)
            .ceil() as u32;
        let mut times: Vec<_> = (0..TRIALS).map(|_| time_per_call(calls)).collect::<Result<_>>()?;
        times.sort_unstable();
        let microseconds = times[TRIALS / 2].as_secs_f64() * 1e6;
        print(&match self.format {
            Format::Json => output::json_line(&OperationTiming { operation, shape, microseconds }),
            _ => format!("{operation:10} {:24} {microseconds:10.1} µs\n", format!("{shape:?}")),
        })
    }
}

fn pseudo_random(at: usize) -> u32 {
    (crate::support::random::scramble(at as u64) >> 32) as u32
}

/// Returns pseudo-random values from -4 to 4.
fn noise(len: usize) -> Vec<f32> {
    (0..len).map(|at| pseudo_random(at) as f32 / 2_f32.powi(29) - 4.0).collect()
}
