//! Presents the first real device as the cards that `$CARDS` lists, and enforces their limits.
//!
//! `$CARDS` holds keys of `profiles.rs` with commas between them. A card's PCI bus is its place in the list, from 1,
//! unless `@` and a bus follow its key. As in Mesa, `$RUSTICL_ENABLE` and `$RUSTICL_FEATURES` decide what rusticl shows.
//! The fault `occupied`, and a number, has another program hold so many MiB of each card.

use crate::{
    Args, answer, append_to, fault,
    local_memory::{self, refuse_build},
    profiles::{Driver, PROFILES, Profile},
    real_driver,
};
use std::{
    collections::HashMap,
    env,
    ffi::{CStr, CString},
    slice,
    sync::{LazyLock, Mutex},
};

/// The handles of the platforms and of the cards count up from these.
const FIRST_PLATFORM: usize = 0x100;
const FIRST_CARD: usize = 0x200;
const INVALID_VALUE: isize = -30;

static CARDS: LazyLock<Vec<(Profile, u32)>> = LazyLock::new(|| {
    let card = |(place, entry): (u32, &str)| {
        let (key, bus) = entry.split_once('@').map_or((entry, place), |(key, bus)| (key, bus.parse().unwrap()));
        let mut profile = *PROFILES.iter().find(|profile| profile.key == key).expect(key);
        profile.has_doubles |= env::var("RUSTICL_FEATURES").is_ok() && profile.driver == Driver::Rusticl;
        (profile, bus)
    };
    (1..).zip(env::var("CARDS").unwrap().split(',')).map(card).collect()
});
/// The card of each context.
static CONTEXTS: LazyLock<Mutex<HashMap<usize, usize>>> = LazyLock::new(Mutex::default);
/// The card and the size of each live buffer.
static BUFFERS: LazyLock<Mutex<HashMap<usize, (usize, usize)>>> = LazyLock::new(Mutex::default);
static REAL_PLATFORM: LazyLock<usize> = LazyLock::new(|| {
    let mut platform = 0;
    real_driver("clGetPlatformIDs", [1, &raw mut platform as usize, 0, 0, 0, 0, 0, 0, 0]);
    platform
});
static REAL_DEVICE: LazyLock<usize> = LazyLock::new(|| {
    let mut device = 0;
    real_driver("clGetDeviceIDs", [*REAL_PLATFORM, 0xffff_ffff, 1, &raw mut device as usize, 0, 0, 0, 0, 0]);
    device
});

pub fn call(name: &str, mut args: Args) -> isize {
    let real_devices = &raw const *REAL_DEVICE as usize;
    match name {
        "clGetPlatformIDs" => list((0..platforms().len()).map(|index| FIRST_PLATFORM + index), args[1], args[2]),
        "clGetPlatformInfo" => {
            let text = if args[1] as u32 == 0x902 { platforms()[args[0] - FIRST_PLATFORM] } else { "OpenCL 3.0 " };
            answer(&zero_ended(text), args[3], args[4])
        }
        "clGetDeviceIDs" => {
            let platform = platforms()[args[0] - FIRST_PLATFORM];
            let is_hidden = platform == "rusticl" && env::var("RUSTICL_ENABLE").is_err();
            let own = (0..CARDS.len()).filter(|&card| CARDS[card].0.driver.platform() == platform && !is_hidden);
            list(own.map(|card| FIRST_CARD + card), args[3], args[4])
        }
        "clGetDeviceInfo" if args[0] != *REAL_DEVICE => device_info(args),
        "clCreateContext" => {
            let card = unsafe { *(args[2] as *const usize) } - FIRST_CARD;
            (args[0], args[2]) = (0, real_devices);
            let context = real_driver(name, args);
            CONTEXTS.lock().unwrap().insert(context as usize, card);
            context
        }
        "clCreateCommandQueue" | "clGetProgramBuildInfo" => {
            args[1] = *REAL_DEVICE;
            local_memory::build_log(name, args).unwrap_or_else(|| real_driver(name, args))
        }
        "clCreateProgramWithBinary" => {
            args[2] = real_devices;
            real_driver(name, args)
        }
        "clBuildProgram" => {
            args[2] = real_devices;
            build(args)
        }
        "clCreateBuffer" => create_buffer(args),
        "clReleaseMemObject" => {
            BUFFERS.lock().unwrap().remove(&args[0]);
            real_driver(name, args)
        }
        "clEnqueueNDRangeKernel" => {
            let group = unsafe { *(args[5] as *const usize) };
            let card = card_of("clGetCommandQueueInfo", args[0], 0x1090);
            if group > CARDS[card].0.max_group { -54 } else { real_driver(name, args) }
        }
        _ => real_driver(name, args),
    }
}

fn platforms() -> Vec<&'static str> {
    let names = Vec::from_iter(CARDS.iter().map(|(profile, _)| profile.driver.platform()));
    (0..names.len()).filter(|&index| !names[..index].contains(&names[index])).map(|index| names[index]).collect()
}

fn list(handles: impl Iterator<Item = usize>, place: usize, count: usize) -> isize {
    let bytes = Vec::from_iter(handles.flat_map(usize::to_le_bytes));
    answer(&bytes, place, 0);
    answer(&(bytes.len() as u32 / 8).to_le_bytes(), count, 0);
    -isize::from(bytes.is_empty())
}

fn zero_ended(text: &str) -> Vec<u8> {
    [text.as_bytes(), &[0]].concat()
}

pub fn card_of_event(event: usize) -> usize {
    card_of("clGetEventInfo", event, 0x11d4)
}

/// The card of a queue, a program or an event. `query` asks for its context.
fn card_of(function: &str, object: usize, query: usize) -> usize {
    let mut context = 0usize;
    real_driver(function, [object, query, 8, &raw mut context as usize, 0, 0, 0, 0, 0]);
    CONTEXTS.lock().unwrap()[&context]
}

fn free_memory(card: usize) -> usize {
    let occupied = fault().strip_prefix("occupied\n").map_or(0, |mib| mib.parse().unwrap());
    let taken: usize = BUFFERS.lock().unwrap().values().filter(|(own, _)| *own == card).map(|(_, size)| size).sum();
    ((CARDS[card].0.memory_mib - occupied) << 20).saturating_sub(taken)
}

fn device_info(mut args @ [handle, query, _, value, size, ..]: Args) -> isize {
    let (profile, bus) = CARDS[handle - FIRST_CARD];
    let (word, long) = (|number: u32| number.to_le_bytes().to_vec(), |number: usize| number.to_le_bytes().to_vec());
    let bytes = match (query as u32, profile.driver) {
        (0x1000, _) => long(4),
        (0x1001, driver) => word(driver.vendor()),
        (0x1002, _) => word(profile.units),
        (0x1004, _) => long(profile.max_group),
        (0x1010, _) => long(profile.max_allocation_mib << 20),
        (0x101e, _) => long(32 << 10),
        (0x101f, _) => long(profile.memory_mib << 20),
        (0x1023, _) => long(profile.local_kib << 10),
        (0x102b, _) => zero_ended(profile.name),
        (0x102d, _) if fault() == "updated" => zero_ended("99.1"),
        (0x1030, driver) => {
            zero_ended(&format!("{} {}", driver.extensions(), if profile.has_doubles { "cl_khr_fp64" } else { "" }))
        }
        (0x1035, _) => word(profile.is_integrated.into()),
        (0x103d, Driver::Clover) => zero_ended("OpenCL C 1.1 "),
        (0x4000, Driver::Nvidia { generation }) => word(generation),
        (0x4037, _) => [&[0; 21][..], &[bus as u8, 0x1f, 0]].concat(),
        (0x4039, Driver::Rocm | Driver::OlderAmd) => long(free_memory(handle - FIRST_CARD) >> 10).repeat(2),
        (0x410f, _) => [0, bus, 0x1f, 0].map(word).concat(),
        (0x4000.., _) => return INVALID_VALUE,
        _ => {
            args[0] = *REAL_DEVICE;
            return real_driver("clGetDeviceInfo", args);
        }
    };
    answer(&bytes, value, size)
}

fn create_buffer(mut args @ [context, _, size, _, status, ..]: Args) -> isize {
    let card = CONTEXTS.lock().unwrap()[&context];
    let Profile { driver, max_allocation_mib, .. } = CARDS[card].0;
    let refuse = |code: i32| answer(&code.to_le_bytes(), status, 0);
    if size > max_allocation_mib << 20 && !matches!(driver, Driver::Nvidia { .. }) {
        return refuse(-61);
    } else if size > free_memory(card) && driver == Driver::Rocm {
        append_to(".in_host_memory", b"+");
    } else if size > free_memory(card) {
        return refuse(-4);
    }
    // The real device may allow less. No test touches the far end of so large a buffer.
    let mut real_limit = 0usize;
    real_driver("clGetDeviceInfo", [*REAL_DEVICE, 0x1010, 8, &raw mut real_limit as usize, 0, 0, 0, 0, 0]);
    args[2] = size.min(real_limit);
    let buffer = real_driver("clCreateBuffer", args);
    BUFFERS.lock().unwrap().insert(buffer as usize, (card, size));
    buffer
}

/// Refuses another vendor's options. The card's own are switched off, because the real device cannot run them.
fn build(mut args: Args) -> isize {
    let (program, profile) = (args[0], CARDS[card_of("clGetProgramInfo", args[0], 0x1161)].0);
    let (driver, is_nvidia) = (profile.driver, matches!(profile.driver, Driver::Nvidia { .. }));
    let vendor_options = [
        ("-DNVIDIA_PTX=", is_nvidia),
        ("-DPTX_GENERATION=", is_nvidia),
        ("-DIS_NVIDIA=", is_nvidia),
        ("-cl-nv-", is_nvidia),
        ("-DSKIPS_L1=", matches!(driver, Driver::Nvidia { generation: 7.. })),
        ("-DHAS_AMD_MEDIA_OPS=", matches!(driver, Driver::Rocm | Driver::OlderAmd)),
        ("-DINTEL_SHUFFLES=", driver == Driver::Intel),
        ("-DIS_INTEL=", driver == Driver::Intel),
        ("-cl-intel-", driver == Driver::Intel),
        ("-DKHRONOS_SHUFFLES=", driver == Driver::Rusticl),
        // It only decides about inlining, over which a CPU's compiler takes minutes.
        ("-DIS_GPU=", true),
    ];
    let mut options = Vec::new();
    for option in unsafe { CStr::from_ptr(args[3] as _) }.to_str().unwrap().split_whitespace() {
        match vendor_options.iter().find(|(start, _)| option.starts_with(start) && !option.ends_with("=0")) {
            Some((_, false)) => return refuse_build(program, format!("this card does not take {option}")),
            Some((start, true)) => options.extend(start.starts_with("-D").then(|| format!("{start}0"))),
            None => options.push(option.replace("-cl-std=CL3.0", "-cl-std=CL1.2")),
        }
    }
    if driver == Driver::Clover {
        return refuse_build(program, String::new());
    } else if !profile.has_doubles && source_of(program).contains("cl_khr_fp64") {
        return refuse_build(program, "this card has no doubles".into());
    }
    let options = CString::new(options.join(" ")).unwrap();
    args[3] = options.as_ptr() as usize;
    local_memory::build_within(profile.granted_kib, args)
}

fn source_of(program: usize) -> String {
    let (text, mut size) = (vec![0u8; 1 << 20], 0usize);
    let query = [program, 0x1164, text.len(), text.as_ptr() as usize, &raw mut size as usize, 0, 0, 0, 0];
    real_driver("clGetProgramInfo", query);
    String::from_utf8_lossy(unsafe { slice::from_raw_parts(text.as_ptr(), size) }).into()
}
