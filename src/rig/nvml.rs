//! An NVIDIA card's sensors, through the eight calls of NVML that they need.
//!
//! The published bindings resolve hundreds of functions, and would lengthen a release build by a tenth.

use crate::{
    opencl::PciAddress,
    status::{Celsius, Reading},
};
use libloading::Library;
use parking_lot::Mutex;
use std::{
    ffi::{CString, c_char, c_void},
    ptr,
};

const SUCCESS: u32 = 0;
const DIE_TEMPERATURE: u32 = 0;
const CORE_CLOCK: u32 = 0;
const MEMORY_CLOCK: u32 = 2;
const MEMORY_TEMPERATURE_FIELD: u32 = 82;

type Handle = *mut c_void;

/// `nvmlFieldValue_t`
#[derive(Default)]
#[repr(C)]
struct FieldValue {
    field: u32,
    scope: u32,
    timestamp: i64,
    latency: i64,
    value_type: u32,
    status: u32,
    /// A union. A temperature is an integer, whose low half comes first.
    value: [u32; 2],
}

/// Calls an NVML function that has one output parameter. `None` if the function is missing or fails.
macro_rules! query {
    ($library:expr, $function:ident($($arg:expr => $type:ty),*) -> $value:ty = $initial:expr) => {{
        let mut value: $value = $initial;
        // SAFETY: the signature is the one in nvml.h, the library has started, and its handles stay valid.
        let status = unsafe {
            let function = $library.get::<unsafe extern "C" fn($($type,)* *mut $value) -> u32>(stringify!($function));
            function.map(|function| function($($arg,)* &mut value))
        };
        matches!(status, Ok(SUCCESS)).then_some(value)
    }};
}

pub struct NvidiaCard {
    library: &'static Library,
    handle: Handle,
}

/// A failure is not remembered, since the driver may be installed while the daemon runs.
fn library() -> Option<&'static Library> {
    static LIBRARY: Mutex<Option<&Library>> = Mutex::new(None);
    let mut started = LIBRARY.lock();
    if started.is_none() {
        // SAFETY: this is NVIDIA's own library, whose initialisers are meant to run on load.
        let library = Box::leak(Box::new(unsafe { Library::new("libnvidia-ml.so.1") }.ok()?));
        // SAFETY: the signature is the one in nvml.h.
        let status = unsafe { library.get::<unsafe extern "C" fn() -> u32>("nvmlInit_v2").ok()?() };
        *started = (status == SUCCESS).then_some(library);
    }
    *started
}

impl NvidiaCard {
    pub fn at(pci: PciAddress) -> Option<Self> {
        let library = library()?;
        let address = CString::new(pci.to_string()).ok()?;
        let handle = query!(library, nvmlDeviceGetHandleByPciBusId_v2(address.as_ptr() => *const c_char) -> Handle = ptr::null_mut());
        Some(Self { library, handle: handle? })
    }

    pub fn read(&self) -> Reading {
        let &Self { library, handle } = self;
        let clock = |which| query!(library, nvmlDeviceGetClockInfo(handle => Handle, which => u32) -> u32 = 0);
        let degrees = query!(library, nvmlDeviceGetTemperature(handle => Handle, DIE_TEMPERATURE => u32) -> u32 = 0);
        let milliwatts = query!(library, nvmlDeviceGetPowerUsage(handle => Handle) -> u32 = 0);
        let usage = query!(library, nvmlDeviceGetUtilizationRates(handle => Handle) -> [u32; 2] = [0; 2]);
        let wanted = FieldValue { field: MEMORY_TEMPERATURE_FIELD, ..FieldValue::default() };
        let memory = query!(library, nvmlDeviceGetFieldValues(handle => Handle, 1 => i32) -> FieldValue = wanted);
        // A card without the sensor gives an error, or else 0.
        let memory = memory.filter(|field| field.status == SUCCESS && field.value[0] > 0);
        Reading {
            celsius: degrees.map(|degrees| Celsius(degrees.into())),
            memory_celsius: memory.map(|field| Celsius(field.value[0].into())),
            junction_celsius: None,
            watts: milliwatts.map(|milliwatts| f64::from(milliwatts) / 1e3),
            fan_percent: query!(library, nvmlDeviceGetFanSpeed(handle => Handle) -> u32 = 0),
            fan_rpm: None,
            core_mhz: clock(CORE_CLOCK),
            memory_mhz: clock(MEMORY_CLOCK),
            busy_percent: usage.map(|[cores, _memory]| cores),
        }
    }
}
