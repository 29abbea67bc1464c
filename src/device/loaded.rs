//! One engine's model on one device.

use std::sync::{Arc, Mutex};

use super::{ModelSpec, Runtime};
use crate::pipeline::{ChannelOptions, Route, rehearse};
use crate::search::Space;
use crate::{Priority, Result};

pub(crate) struct LoadedModel {
    pub spec: ModelSpec,
    /// It tells the model from others, in any precision.
    pub checksum: u32,
    normal: Route,
    /// From the first background stream on.
    background: Mutex<Option<Route>>,
    pub runtime: Arc<Runtime>,
}

impl LoadedModel {
    pub fn new(runtime: Arc<Runtime>, spec: ModelSpec) -> Result<Self> {
        let normal = new_route(&runtime, &spec, Priority::Normal)?;
        Ok(Self {
            checksum: spec.file.checksum()?,
            spec,
            normal,
            background: Mutex::default(),
            runtime,
        })
    }

    pub fn route(&self, priority: Priority) -> Result<Route> {
        if priority != Priority::Background {
            return Ok(Route { priority, ..self.normal.clone() });
        }
        Ok(match &mut *self.background.lock().expect("no holder panics") {
            Some(route) => route.clone(),
            none => none.insert(new_route(&self.runtime, &self.spec, priority)?).clone(),
        })
    }

    /// Runs a live batch of each size, on a device that needs that.
    pub fn rehearse(&self, space: Arc<Space>) -> Result<()> {
        let window = self.spec.config.live_window;
        let options = ChannelOptions {
            space,
            left_frames: window.left_frames,
            wants_partials: true,
            wants_shortlists: false,
            wants_voices: self.spec.voices.is_some(),
        };
        let max_frames = self.runtime.backend().traits().rehearsed_frames;
        rehearse(&self.normal.stages, &options, window.frames(), max_frames)
    }

    /// The number of channels of this priority on its device, of every model.
    pub fn device_load(&self, priority: Priority) -> usize {
        self.runtime.pipeline(priority).map_or(usize::MAX, |pipeline| pipeline.open_channels())
    }

    /// The number of channels of normal priority whose state is on the device.
    pub fn resident_channels(&self) -> usize {
        self.normal.stages.resident_channels()
    }
}

fn new_route(runtime: &Runtime, spec: &ModelSpec, priority: Priority) -> Result<Route> {
    let stages = runtime.backend().stages(spec, priority)?;
    Ok(Route { stages, pipeline: runtime.pipeline(priority)?, priority })
}
