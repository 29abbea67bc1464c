//! Runs a batch of each size before the first speaker comes.
//!
//! The first batch of a size makes a GPU load kernels, record a graph and grow its buffers. Much of
//! that waits until the device is idle, so under load it would hold up every stream.

use std::iter::successors;
use std::sync::Arc;

use super::job::{ChannelLink, Job};
use super::{ChannelOptions, Stages};
use crate::Result;
use crate::features::{Signal, Window};
use crate::support::units::{ANALYSIS_SAMPLES, SAMPLES_PER_FRAME, SAMPLES_PER_HOP};

/// Up to this many frames, batches of different sizes and with voice vectors have their own graphs.
const SMALL_BATCH_FRAMES: usize = 1024;

/// Takes batches of silence through the stages, from the smallest to one of `max_frames`. No window has
/// more than `window_frames`.
pub(crate) fn rehearse(
    stages: &Arc<dyn Stages>,
    options: &ChannelOptions,
    window_frames: usize,
    max_frames: usize,
) -> Result<()> {
    let larger = |&frames: &usize| Some(frames + frames.div_ceil(8));
    let most = max_frames.min(stages.batch_frames());
    for frames in successors(Some(4), larger).take_while(|&frames| frames <= most) {
        let starts = (0..frames).step_by(window_frames);
        let windows = starts.map(|start| silence(window_frames.min(frames - start)));
        if options.wants_voices && frames <= SMALL_BATCH_FRAMES {
            run_batch(stages, options, windows.clone())?;
        }
        run_batch(stages, &ChannelOptions { wants_voices: false, ..options.clone() }, windows)?;
    }
    Ok(())
}

fn run_batch(
    stages: &Arc<dyn Stages>,
    options: &ChannelOptions,
    windows: impl Iterator<Item = Window>,
) -> Result<()> {
    let job = |window| Job {
        link: ChannelLink::open(options.clone()).0,
        windows: vec![window],
        phrases: vec![None],
        closes: true,
        transfer: None,
        is_spare: false,
    };
    if let Some(decode) = stages.clone().encode(windows.map(job).collect()) {
        decode();
    }
    stages.failure().check()
}

fn silence(frames: usize) -> Window {
    let len = frames * SAMPLES_PER_FRAME;
    let samples = vec![0.0; len + ANALYSIS_SAMPLES - SAMPLES_PER_HOP];
    Window {
        signal: Signal { samples, lead_frames: 0, committed_frames: frames, starts_afresh: true },
        span: 0..len as u64,
        searched: 0..frames,
        is_first: true,
        past_frames: 0,
        context_frames: 0,
        is_last: true,
    }
}
