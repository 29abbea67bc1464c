//! One engine's model on one device.

use std::sync::{Arc, Mutex};

use super::{ModelSpec, Runtime};
use crate::pipeline::{Channel, ChannelOptions, Pipeline, Stages};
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

/// Where the jobs of one priority go.
#[derive(Clone)]
struct Route {
    stages: Arc<dyn Stages>,
    pipeline: Arc<Pipeline>,
}

impl LoadedModel {
    pub fn new(runtime: Arc<Runtime>, spec: ModelSpec) -> Result<Self> {
        let normal = Route::new(&runtime, &spec, Priority::Normal)?;
        Ok(Self {
            checksum: spec.file.checksum()?,
            spec,
            normal,
            background: Mutex::default(),
            runtime,
        })
    }

    pub fn open_channel(&self, priority: Priority, options: ChannelOptions) -> Result<Channel> {
        let Route { stages, pipeline } = match priority {
            Priority::Normal => self.normal.clone(),
            Priority::Background => match &mut *self.background.lock().expect("no holder panics") {
                Some(route) => route.clone(),
                none => none.insert(Route::new(&self.runtime, &self.spec, priority)?).clone(),
            },
        };
        Ok(Channel::open(pipeline, stages, options))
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

impl Route {
    fn new(runtime: &Runtime, spec: &ModelSpec, priority: Priority) -> Result<Self> {
        let stages = runtime.backend().stages(spec, priority)?;
        Ok(Self { stages, pipeline: runtime.pipeline(priority)? })
    }
}
