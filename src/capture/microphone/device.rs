//! An open device, in its own format. Its callback neither allocates nor locks.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use cpal::traits::{DeviceTrait, StreamTrait};
use cpal::{BufferSize, ErrorKind, FromSample, SampleFormat, SizedSample, StreamConfig};
use rtrb::{Consumer, RingBuffer};

use super::InputDevice;
use crate::capture::Resampler;

const RING_SECONDS: usize = 10;

pub(super) struct Recorder {
    _stream: cpal::Stream,
    rate: u32,
    ring: Consumer<f32>,
    shared: Arc<CallbackState>,
}

#[derive(Default)]
struct CallbackState {
    /// The samples that the ring had no room for. None enter it until these have been read, so
    /// that they are one gap, which comes after all that is in the ring.
    dropped: AtomicUsize,
    fault: OnceLock<&'static str>,
}

impl Recorder {
    /// The calling thread is unparked when there is something to read.
    pub fn open(input: &InputDevice, period_ms: u32) -> Result<(Self, Resampler), String> {
        let device = input.device().ok_or("it is not there")?;
        let own = device.default_input_config().or_else(|error| match input.is_playback {
            true => device.default_output_config(),
            false => Err(error),
        });
        let own = own.map_err(|error| error.to_string())?;
        let start = match own.sample_format() {
            SampleFormat::I8 => Self::start::<i8>,
            SampleFormat::I16 => Self::start::<i16>,
            SampleFormat::I24 => Self::start::<cpal::I24>,
            SampleFormat::I32 => Self::start::<i32>,
            SampleFormat::U8 => Self::start::<u8>,
            SampleFormat::U16 => Self::start::<u16>,
            SampleFormat::U24 => Self::start::<cpal::U24>,
            SampleFormat::U32 => Self::start::<u32>,
            SampleFormat::F32 => Self::start::<f32>,
            SampleFormat::F64 => Self::start::<f64>,
            other => return Err(format!("its samples are {other}, which is not supported")),
        };
        let (resampler, config) = (Resampler::new(own.sample_rate())?, own.config());
        let buffer_size = BufferSize::Fixed(config.sample_rate * period_ms / 1000);
        let recorder = start(&device, StreamConfig { buffer_size, ..config })
            .or_else(|_| start(&device, config))
            .map_err(|error| error.to_string())?;
        Ok((recorder, resampler))
    }

    fn start<T: SizedSample>(
        device: &cpal::Device,
        config: StreamConfig,
    ) -> Result<Self, cpal::Error>
    where
        f32: FromSample<T>,
    {
        let (mut producer, ring) = RingBuffer::new(RING_SECONDS * config.sample_rate as usize);
        let (shared, channels) = (Arc::<CallbackState>::default(), usize::from(config.channels));
        let (for_data, for_errors, reader) = (shared.clone(), shared.clone(), thread::current());
        let on_data = move |samples: &[T], _: &_| {
            let frames = samples.chunks_exact(channels);
            match producer.write_chunk_uninit(frames.len()) {
                Ok(room) if for_data.dropped.load(Acquire) == 0 => {
                    room.fill_from_iter(frames.map(mono))
                }
                _ => for_data.dropped.fetch_add(frames.len(), AcqRel),
            };
            reader.unpark();
        };
        let reader = thread::current();
        let on_error = move |error: cpal::Error| {
            let fault = match error.kind() {
                ErrorKind::DeviceChanged | ErrorKind::RealtimeDenied => return,
                ErrorKind::Xrun => "the device overran",
                ErrorKind::DeviceNotAvailable => "the device was unplugged",
                _ => "the device failed",
            };
            for_errors.fault.get_or_init(|| fault);
            reader.unpark();
        };
        let stream = device.build_input_stream(config, on_data, on_error, None)?;
        stream.play()?;
        Ok(Self { _stream: stream, rate: config.sample_rate, ring, shared })
    }

    /// Returns the samples since the last call, and how many were dropped after them.
    pub fn read(&mut self) -> (Vec<f32>, usize) {
        let has_dropped = self.shared.dropped.load(Acquire) > 0;
        let mut samples = vec![0.0; self.ring.slots()];
        self.ring.pop_entire_slice(&mut samples).expect("the ring holds that many");
        (samples, if has_dropped { self.shared.dropped.swap(0, AcqRel) } else { 0 })
    }

    pub fn fault(&self) -> Option<&'static str> {
        self.shared.fault.get().copied()
    }

    pub fn length_of(&self, samples: usize) -> Duration {
        Duration::from_secs(samples as u64) / self.rate
    }
}

fn mono<T: SizedSample>(frame: &[T]) -> f32
where
    f32: FromSample<T>,
{
    let mean =
        frame.iter().map(|sample| sample.to_sample::<f32>()).sum::<f32>() / frame.len() as f32;
    if mean.is_nan() { 0.0 } else { mean.clamp(-4.0, 4.0) }
}
