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
}

pub(crate) fn list() -> Result<Vec<InputDevice>> {
    let host = cpal::default_host();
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

    /// It is looked up each time, since one that is plugged in again is a new device.
    pub(super) fn device(&self) -> Option<cpal::Device> {
        let host = cpal::default_host();
        if self.is_default {
            return host.default_input_device();
        }
        host.devices()
            .ok()?
            .find(|device| Self::of(device).is_some_and(|input| input.id == self.id))
    }

    fn system_default() -> Option<Self> {
        Some(Self { is_default: true, ..Self::of(&cpal::default_host().default_input_device()?)? })
    }

    fn of(device: &cpal::Device) -> Option<Self> {
        let (id, description) = (device.id().ok()?, device.description().ok()?);
        Some(Self { id: id.id().into(), name: description.name().into(), is_default: false })
    }
}
