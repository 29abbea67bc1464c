//! Listing and choosing inputs.

use cpal::traits::{DeviceTrait, HostTrait};
use serde::Serialize;

use crate::{Error, Result};

const SEE_THE_LIST: &str = "see `sayso listen --list`";

#[derive(Serialize)]
pub(crate) struct InputDevice {
    pub id: String,
    pub name: String,
    pub is_default: bool,
    /// Whether it is what the computer plays.
    #[serde(skip)]
    pub is_playback: bool,
}

pub(crate) fn list() -> Result<Vec<InputDevice>> {
    let host = host();
    let devices = host.input_devices().map_err(|error| Error::input("the audio system", error))?;
    let default = InputDevice::system_default().map(|input| input.id);
    let inputs = devices.filter_map(|device| InputDevice::of(&device));
    Ok(inputs
        .map(|input| InputDevice { is_default: Some(&input.id) == default.as_ref(), ..input })
        .collect())
}

impl InputDevice {
    /// Finds a device by its id or by a part of its name, ignoring case. Without a `choice` it
    /// returns the system's default.
    pub fn choose(choice: Option<&str>) -> Result<Self> {
        let Some(choice) = choice else {
            let missing =
                || Error::input("the microphone", format!("there is none; {SEE_THE_LIST}"));
            return Self::system_default().ok_or_else(missing);
        };
        let (mut inputs, part) = (list()?, choice.to_lowercase());
        let is_exact =
            |input: &Self| input.id.to_lowercase() == part || input.name.to_lowercase() == part;
        if let Some(index) = inputs.iter().position(is_exact) {
            return Ok(inputs.swap_remove(index));
        }
        inputs.retain(|input| input.name.to_lowercase().contains(&part));
        match inputs.len() {
            1 => Ok(inputs.remove(0)),
            0 => Err(Error::Config(format!("no input is called `{choice}`; {SEE_THE_LIST}"))),
            count => Err(Error::Config(format!(
                "{count} inputs have `{choice}` in their name; give an id from `sayso listen --list`"
            ))),
        }
    }

    /// Returns what the default output plays.
    pub fn playback() -> Result<Self> {
        let problem =
            "it cannot be recorded; on Linux, that needs PipeWire, or PulseAudio and its cookie";
        let device = playback_device().as_ref().and_then(Self::of);
        let device = device.ok_or_else(|| Error::input("the computer's sound", problem))?;
        Ok(Self { is_playback: true, ..device })
    }

    /// It is looked up each time, since one that is plugged in again is a new device.
    pub(super) fn device(&self) -> Option<cpal::Device> {
        if self.is_playback {
            return playback_device();
        }
        let host = host();
        if self.is_default {
            return host.default_input_device();
        }
        host.devices()
            .ok()?
            .find(|device| Self::of(device).is_some_and(|input| input.id == self.id))
    }

    fn system_default() -> Option<Self> {
        Some(Self { is_default: true, ..Self::of(&host().default_input_device()?)? })
    }

    fn of(device: &cpal::Device) -> Option<Self> {
        let (id, description) = (device.id().ok()?, device.description().ok()?);
        Some(Self {
            id: id.id().into(),
            name: description.name().into(),
            is_default: false,
            is_playback: false,
        })
    }
}

/// On Linux that is ALSA, whose names are the ids of `--input`.
fn host() -> cpal::Host {
    #[cfg(target_os = "linux")]
    if let Ok(alsa) = cpal::host_from_id(cpal::HostId::Alsa) {
        return alsa;
    }
    cpal::default_host()
}

/// PulseAudio and PipeWire have an input that monitors each output.
#[cfg(target_os = "linux")]
fn playback_device() -> Option<cpal::Device> {
    let host = cpal::host_from_id(cpal::HostId::PulseAudio).ok()?;
    let monitor = format!("{}.monitor", host.default_output_device()?.id().ok()?.id());
    host.devices().ok()?.find(|device| device.id().is_ok_and(|id| id.id() == monitor))
}

/// Elsewhere an output can be recorded from.
#[cfg(not(target_os = "linux"))]
fn playback_device() -> Option<cpal::Device> {
    host().default_output_device()
}
