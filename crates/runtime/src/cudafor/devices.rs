//! Devices, errors, versions and peers.

use super::arguments::{Data, Integer};
use super::device;
use crate::device::{CUDA_VERSION, Setting};
use crate::{Error, Result, context, error, launch};

fn numbered(ordinal: &Integer) -> Result<&'static context::Context> {
    context::numbered(ordinal.to().map_err(|_| Error::INVALID_DEVICE)?)
}

routines! {
    fn get_device_count(count: &Integer) {
        count.set(context::all().len())
    }
    fn get_device(ordinal: &Integer) {
        ordinal.set(context::selected().ordinal)
    }
    fn set_device(ordinal: &Integer) {
        numbered(ordinal)?.select()
    }
    fn device_synchronize() {
        context::synchronise()
    }
    fn device_reset() {
        context::selected().reset().map(|()| error::clear_last())
    }

    fn device_get_attribute(value: &Integer, attribute: &Integer, ordinal: &Integer) {
        value.set(numbered(ordinal)?.device.attribute(attribute.to()?)?)
    }

    fn device_get_limit(value: &Integer, limit: &Integer) {
        value.set(device()?.setting(Setting::Limit(limit.to()?))?)
    }
    fn device_set_limit(limit: &Integer, value: &Integer) {
        device()?.set(Setting::Limit(limit.to()?), value.to()?)
    }
    // These two need no context, and programs call them before they select a device.
    fn get_device_flags(flags: &Integer) {
        flags.set(context::selected().device.setting(Setting::Flags)?)
    }
    fn set_device_flags(flags: &Integer) {
        context::selected().device.set(Setting::Flags, flags.to()?)
    }
    fn device_get_cache_config(config: &Integer) {
        config.set(device()?.setting(Setting::CacheConfig)?)
    }
    fn device_set_cache_config(config: &Integer) {
        device()?.set(Setting::CacheConfig, config.to()?)
    }
    fn device_get_shared_config(config: &Integer) {
        config.set(device()?.setting(Setting::SharedMemoryConfig)?)
    }
    fn device_set_shared_config(config: &Integer) {
        device()?.set(Setting::SharedMemoryConfig, config.to()?)
    }

    fn set_valid_devices(ordinals: &Data, count: &Integer) {
        if count.get() <= 0 {
            return count.to::<usize>().map(drop);
        }
        // SAFETY: the array is of integers, whose low bytes come first, and has at least one.
        context::numbered(unsafe { (ordinals.address() as *const i8).read() }.into())?.select()
    }

    fn device_can_access_peer(can: &Integer, ordinal: &Integer, peer: &Integer) {
        can.set(numbered(ordinal)?.device.can_access_peer(numbered(peer)?.ordinal)?)
    }

    fn device_get_peer_attribute(value: &Integer, attribute: &Integer, ordinal: &Integer, peer: &Integer) {
        value.set(numbered(ordinal)?.device.peer_attribute(attribute.to()?, numbered(peer)?.ordinal)?)
    }

    fn device_enable_peer_access(peer: &Integer, flags: &Integer) {
        if flags.get() == 0 {
            device()?.set_peer_access(numbered(peer)?.ordinal, true)
        } else {
            Err(Error::INVALID_VALUE)
        }
    }

    fn device_disable_peer_access(peer: &Integer) {
        device()?.set_peer_access(numbered(peer)?.ordinal, false)
    }

    fn driver_get_version(version: &Integer) {
        version.set(context::selected().device.driver_version()?)
    }
    fn runtime_get_version(version: &Integer) {
        version.set(CUDA_VERSION)
    }
    fn profiler_start() {
        device()?.set_profiling(true)
    }
    fn profiler_stop() {
        device()?.set_profiling(false)
    }

    // What `cudaGetDeviceProperties` cannot learn from attributes.
    fn identify(ordinal: &Integer, number: &mut i32, name: &mut [u8; 256], uuid: &mut [u8; 16], memory: &mut usize) {
        let context = numbered(ordinal)?;
        pad(name, &context.device.name()?);
        (*number, *memory) = (context.ordinal as i32, context.device.total_memory()?);
        *uuid = context.device.uuid().unwrap_or_default();
        Ok(())
    }
}

/// 0 for an attribute that the driver does not know.
#[unsafe(export_name = "fortlift_cuda_property_")]
extern "C" fn property(attribute: &i32, ordinal: &i32) -> i32 {
    context::numbered(*ordinal).and_then(|context| context.device.attribute(*attribute)).unwrap_or(0)
}

#[unsafe(export_name = "fortlift_cuda_peek_at_last_error_")]
extern "C" fn peek_at_last_error() -> i32 {
    launch::refusal_was_checked();
    let sticky = context::started().first().and_then(|_| context::selected().sticky_error());
    error::status(sticky.or(error::last()).map_or(Ok(()), Err))
}

#[unsafe(export_name = "fortlift_cuda_get_last_error_")]
extern "C" fn get_last_error() -> i32 {
    let number = peek_at_last_error();
    error::clear_last();
    number
}

/// The length of the character results, which come first, before their length.
const TEXT_LENGTH: usize = 128;

#[unsafe(export_name = "fortlift_cuda_get_error_string_")]
extern "C" fn get_error_string(result: &mut [u8; TEXT_LENGTH], _length: usize, number: &Integer) {
    pad(result, Error(number.to().unwrap_or(-1)).text());
}

#[unsafe(export_name = "fortlift_cuda_get_error_name_")]
extern "C" fn get_error_name(result: &mut [u8; TEXT_LENGTH], _length: usize, number: &Integer) {
    pad(result, Error(number.to().unwrap_or(-1)).name());
}

fn pad(characters: &mut [u8], text: &str) {
    let padded = text.bytes().chain(std::iter::repeat(b' '));
    characters.iter_mut().zip(padded).for_each(|(character, byte)| *character = byte);
}
