//! A `libOpenCL.so.1` that passes every call to `$REAL_LOADER`, but for the fault named in `$FAULT_FILE`:
//!
//! - `wrong`: finds are replaced by their neighbours
//! - `blind`: there are no finds; they go to `$FAULT_FILE.hidden`
//! - `blink`: the same for one read, after which the fault ends by itself
//! - `zeros`: whatever is read from the device is zero
//! - `short`: a launch of several groups loses its last
//! - `hang`: waiting for a launch creates `$FAULT_FILE.hung` and never ends; with a number, only on that card of
//!   `$CARDS`, counted from 0
//! - `hang in the kernel`: the same, in an uninterruptible sleep
//! - `lost`: launches fail
//! - `aborted`: launches begin, and end with an error
//! - `flip`, and a number: before one in so many launches, a random bit of a random buffer is flipped
//! - `poison`, and a number: before that launch of the process, every buffer comes to start with a NaN
//! - `count`: a launch takes 1 ms more, and adds a `!` to `$FAULT_FILE.launches` if it has an event, or else a `.`
//! - `late`: a write lands as late as OpenCL allows
//! - `deep`: a build takes 8 MiB of the stack
//! - `picky`: binaries fail to build, with an empty log
//! - `twins`: there are two AMD cards, whose addresses differ only in the domain
//! - `slow`, and a word: building a source with that word waits until the fault changes
//! - `absent`: there is no platform
//! - `stuck`: listing the platforms never ends
//! - `meddling`: every call resets the handlers of SIGHUP, SIGINT and SIGTERM
//! - `gpu`: the device says that it is a GPU
//! - `small`: the device has 64 MiB, and refuses buffers past that
//! - `nvml`, a temperature, and optionally the memory's and then the percentage of busy time: the same file, as
//!   `libnvidia-ml.so.1`, reports those and other readings
//! - `updated`: the driver has another version
//! - `entropy`: with this file preloaded, each draw of 32 random bytes is copied to `$FAULT_FILE.draws`
//! - `no entropy`: those draws fail
//! - `miscompile`, a line of kernel source, and a line to put in its place
//! - `favour`, and a build option: a launch takes 100 ms more, unless its program was built with that option
//! - `weak`, and `integers` or `doubles`: a launch takes 5 ms more if its program is the PRP test's NTT, or else if it is not
//! - `unlaunchable`, and a build option: the launches of a program with that option fail
//! - `crash`, and a build option: building a program with that option ends the process
//! - `stall`, and a build option: building a program with that option creates `$FAULT_FILE.stalled`, and waits until
//!   the fault changes
//!
//! Its device always has a PCI address, and has FP64 only if `$HAS_DOUBLES` is set. With `$CARDS`, the module `cards`
//! supplies the devices instead. With `$GRANTED_KIB`, only the module `anonymous` is in effect.
//! `$FAULT_FILE.programs` gets a `+` for each kernel and each program from source that is made, and a `-` for each that
//! is released.

#![allow(non_snake_case)]

mod anonymous;
mod cards;
mod local_memory;
mod profiles;

use std::{
    cell::Cell,
    env,
    ffi::{CStr, CString, c_char, c_void},
    fs,
    hash::{BuildHasher, RandomState},
    hint,
    io::{Read, Write},
    mem, process, ptr, slice,
    sync::{
        LazyLock, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: i32) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn __errno_location() -> *mut i32;
    fn clone(child: extern "C" fn(usize) -> i32, stack: *mut u128, flags: i32, argument: usize) -> i32;
    fn prctl(option: i32, value: usize) -> i32;
    fn pause() -> i32;
    fn signal(number: i32, handler: usize) -> usize;
}

const EIO: i32 = 5;
const NOW_AND_DEEP_BIND: i32 = 2 | 8;

/// No call has more than nine arguments, all of them integers or pointers, and extra ones are ignored.
type Args = [usize; 9];
type Function = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, usize, usize, usize) -> isize;

static HAS_CARDS: LazyLock<bool> = LazyLock::new(|| env::var_os("CARDS").is_some());
static GRANTED_KIB: LazyLock<Option<usize>> = LazyLock::new(|| env::var("GRANTED_KIB").ok()?.parse().ok());

/// The call without a fault.
fn real(name: &str, args: Args) -> isize {
    if *HAS_CARDS { cards::call(name, args) } else { real_driver(name, args) }
}

fn real_driver(name: &str, [a, b, c, d, e, f, g, h, i]: Args) -> isize {
    static LOADER: LazyLock<usize> = LazyLock::new(|| {
        let path = CString::new(env::var("REAL_LOADER").unwrap()).unwrap();
        unsafe { dlopen(path.as_ptr(), NOW_AND_DEEP_BIND) as usize }
    });
    let name = CString::new(name).unwrap();
    unsafe { mem::transmute::<*mut c_void, Function>(dlsym(*LOADER as _, name.as_ptr()))(a, b, c, d, e, f, g, h, i) }
}

fn fault() -> String {
    fs::read_to_string(env::var("FAULT_FILE").unwrap()).unwrap_or_default()
}

fn call(name: &str, args: Args) -> isize {
    if let Some(kib) = *GRANTED_KIB {
        return anonymous::call(kib, name, args);
    } else if name == "clBuildProgram" {
        note_options(args);
    }
    if fault() == "meddling" {
        for number in [1, 2, 15] {
            unsafe { signal(number, 0) };
        }
    }
    match name {
        _ if name.starts_with("nvml") => nvml(name, args),
        "clGetPlatformIDs" if fault() == "stuck" => {
            println!("the driver is stuck");
            park_for_ever()
        }
        "clGetPlatformIDs" if fault() == "absent" => -1001,
        "clEnqueueNDRangeKernel" if fault() == "lost" => -5,
        "clEnqueueNDRangeKernel" if fault() == "short" => launch_short(args),
        "clEnqueueNDRangeKernel" if has_option_of("unlaunchable", args[1]) == Some(true) => -5,
        "clEnqueueNDRangeKernel" => {
            if has_option_of("favour", args[1]) == Some(false) {
                thread::sleep(Duration::from_millis(100));
            }
            if let Some(weak) = fault().strip_prefix("weak\n")
                && options_of(args[1]).is_some_and(|options| options.contains("-DHAS_M61=") == (weak == "integers"))
            {
                thread::sleep(Duration::from_millis(5));
            }
            let one_in = fault().strip_prefix("flip\n").map(|one_in| one_in.parse().unwrap());
            one_in.filter(|&one_in| random_below(one_in) == 0).inspect(|_| flip_a_bit(args[0]));
            if fault() == "count" {
                append_to(".launches", if args[8] == 0 { b"." } else { b"!" });
                thread::sleep(Duration::from_millis(1));
            }
            let launch = LAUNCHES.fetch_add(1, Relaxed);
            if fault() == format!("poison\n{launch}") {
                poison_buffers(args[0]);
            }
            real(name, args)
        }
        "clGetEventInfo" if fault() == "hang" => park_for_ever(),
        "clGetEventInfo" if *HAS_CARDS && fault() == format!("hang\n{}", cards::card_of_event(args[0])) => {
            park_for_ever()
        }
        "clGetEventInfo" if fault() == "hang in the kernel" => sleep_uninterruptibly(),
        "clGetEventInfo" if fault() == "aborted" => answer(&(-5i32).to_le_bytes(), args[3], args[4]),
        "clEnqueueWriteBuffer" if fault() == "late" => {
            *LATE_WRITE.lock().unwrap() = Some((args, unsafe { *(args[5] as *const u32) }));
            0
        }
        "clFinish" => {
            land_late_write(|write| write[0] == args[0]);
            real(name, args)
        }
        "clEnqueueFillBuffer" => {
            let status = real(name, args);
            land_late_write(|write| write[1] == args[1]);
            status
        }
        "clCreateProgramWithBinary" => {
            let program = real(name, args);
            FROM_BINARY.set(program);
            program
        }
        "clBuildProgram" if fault() == "picky" && args[0] as isize == FROM_BINARY.take() => -11,
        "clBuildProgram" if fault() == "deep" => build_on_a_deep_stack(args),
        "clGetProgramBuildInfo" if fault() == "picky" => answer(b"\0", args[4], args[5]),
        "clGetDeviceIDs" if fault() == "twins" => {
            let status = real(name, args);
            if let Some(devices) = unsafe { (args[3] as *mut [usize; 2]).as_mut() } {
                devices[1] = devices[0];
            }
            unsafe { *(args[4] as *mut u32) = 2 };
            status
        }
        "clGetDeviceInfo" if !*HAS_CARDS => device_info(args),
        "clCreateBuffer" => create_buffer(args),
        "clReleaseMemObject" => {
            BUFFERS.lock().unwrap().retain(|&(buffer, _)| buffer != args[0] as isize);
            real(name, args)
        }
        "clCreateProgramWithSource" => create_program(args),
        "clCreateKernel" | "clReleaseKernel" | "clReleaseProgram" => {
            append_to(".programs", if name == "clCreateKernel" { b"+" } else { b"-" });
            real(name, args)
        }
        "clEnqueueReadBuffer" => {
            let status = real(name, args);
            spoil(unsafe { slice::from_raw_parts_mut(args[5] as *mut u32, args[4] / 4) });
            status
        }
        _ => real(name, args),
    }
}

/// Each program and its build options, the latest last.
static OPTIONS: Mutex<Vec<(usize, String)>> = Mutex::new(Vec::new());

fn note_options([program, _, _, options, ..]: Args) {
    let options = format!("{} ", unsafe { CStr::from_ptr(options as _) }.to_string_lossy());
    let suffers = |name| fault().strip_prefix(name).is_some_and(|option| options.contains(&format!("{option} ")));
    if suffers("crash\n") {
        process::abort();
    } else if suffers("stall\n") {
        append_to(".stalled", b"+");
    }
    while suffers("stall\n") {
        thread::sleep(Duration::from_millis(20));
    }
    OPTIONS.lock().unwrap().push((program, options));
}

/// Whether the kernel was built with the option of this fault. `None` under any other fault.
fn has_option_of(wanted: &str, kernel: usize) -> Option<bool> {
    let option = fault().strip_prefix(wanted)?.trim().to_owned();
    Some(options_of(kernel)?.contains(&format!("{option} ")))
}

fn options_of(kernel: usize) -> Option<String> {
    let mut program = 0usize;
    real_driver("clGetKernelInfo", [kernel, 0x1194, 8, &raw mut program as usize, 0, 0, 0, 0, 0]);
    Some(OPTIONS.lock().unwrap().iter().rfind(|(own, _)| *own == program)?.1.clone())
}

thread_local! {
    /// The program that this thread last made from a binary. Cards build at the same time, each on its own thread.
    static FROM_BINARY: Cell<isize> = const { Cell::new(0) };
}

/// The call's arguments, and the word that it writes.
static LATE_WRITE: Mutex<Option<(Args, u32)>> = Mutex::new(None);

fn land_late_write(is_due: impl Fn(&Args) -> bool) {
    if let Some((mut args, word)) = LATE_WRITE.lock().unwrap().take_if(|(args, _)| is_due(args)) {
        args[5] = &raw const word as usize;
        real("clEnqueueWriteBuffer", args);
    }
}

const SMALL_MEMORY: usize = 64 << 20;
/// Each live buffer and its size.
static BUFFERS: Mutex<Vec<(isize, usize)>> = Mutex::new(Vec::new());

fn create_buffer(args @ [_, _, size, _, status, ..]: Args) -> isize {
    let mut buffers = BUFFERS.lock().unwrap();
    if fault() == "small" && buffers.iter().map(|(_, size)| size).sum::<usize>() + size > SMALL_MEMORY {
        return answer(&(-4i32).to_le_bytes(), status, 0);
    }
    let buffer = real("clCreateBuffer", args);
    buffers.push((buffer, size));
    buffer
}

fn random_below(limit: usize) -> usize {
    RandomState::new().hash_one(0) as usize % limit
}

static LAUNCHES: AtomicUsize = AtomicUsize::new(0);

fn poison_buffers(queue: usize) {
    // Its low bits are not zero, and so neither are the integers that it is rounded to.
    let nan = 0x7ff8_0000_1234_5678_u64;
    for &(buffer, _) in BUFFERS.lock().unwrap().iter().filter(|(_, size)| *size >= 8) {
        let transfer = [queue, buffer as usize, 1, 0, 8, &raw const nan as usize, 0, 0, 0];
        assert_eq!(real("clEnqueueWriteBuffer", transfer) as i32, 0);
    }
}

fn flip_a_bit(queue: usize) {
    let buffers = BUFFERS.lock().unwrap();
    let (buffer, size) = buffers[random_below(buffers.len())];
    let mut byte = 0u8;
    let transfer = [queue, buffer as usize, 1, random_below(size), 1, &raw mut byte as usize, 0, 0, 0];
    assert_eq!(real("clEnqueueReadBuffer", transfer) as i32, 0);
    unsafe { *(transfer[5] as *mut u8) ^= 1 << random_below(8) };
    assert_eq!(real("clEnqueueWriteBuffer", transfer) as i32, 0);
}

#[inline(never)]
fn build_on_a_deep_stack(args: Args) -> isize {
    hint::black_box(&mut [0u8; 8 << 20]);
    real("clBuildProgram", args)
}

fn launch_short(mut args: Args) -> isize {
    let (items, group) = unsafe { (*(args[4] as *const usize), *(args[5] as *const usize)) };
    let fewer = [(items - group).max(group), 1, 1];
    args[4] = fewer.as_ptr() as usize;
    real("clEnqueueNDRangeKernel", args)
}

fn park_for_ever() -> ! {
    append_to(".hung", b"+");
    loop {
        thread::park();
    }
}

/// A thread that has started a child with `CLONE_VFORK` sleeps so until the child ends, and this one ends with it.
fn sleep_uninterruptibly() -> ! {
    extern "C" fn child(_: usize) -> i32 {
        const SET_PARENT_DEATH_SIGNAL: i32 = 1;
        unsafe { prctl(SET_PARENT_DEATH_SIGNAL, 9) + pause() }
    }
    const VM_FILES_AND_VFORK: i32 = 0x100 | 0x400 | 0x4000;
    let mut stack = vec![0u128; 4096];
    unsafe { clone(child, stack.as_mut_ptr_range().end, VM_FILES_AND_VFORK, 0) };
    park_for_ever()
}

fn device_info(args @ [_, query, _, value, size, ..]: Args) -> isize {
    let bytes = match query as u32 {
        0x1030 if fault() == "twins" => b"cl_amd_device_attribute_query\0".to_vec(),
        0x4037 => [&[0; 21][..], &[0x7e, 0x1f, 0]].concat(),
        0x1030 if env::var_os("HAS_DOUBLES").is_some() => b"cl_khr_pci_bus_info cl_khr_fp64\0".to_vec(),
        0x1030 => b"cl_khr_pci_bus_info\0".to_vec(),
        0x410f => [0u32, 0x7e, 0x1f, 0].map(u32::to_le_bytes).concat(),
        0x1000 if fault() == "gpu" => 4u64.to_le_bytes().to_vec(),
        0x101f if fault() == "small" => SMALL_MEMORY.to_le_bytes().to_vec(),
        0x102d if fault() == "updated" => b"99.1\0".to_vec(),
        _ => return real("clGetDeviceInfo", args),
    };
    answer(&bytes, value, size)
}

fn answer(bytes: &[u8], value: usize, size: usize) -> isize {
    if value != 0 {
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), value as *mut u8, bytes.len()) };
    }
    if size != 0 {
        unsafe { *(size as *mut usize) = bytes.len() };
    }
    0
}

fn create_program(mut args: Args) -> isize {
    let source = unsafe { slice::from_raw_parts(*(args[2] as *const *const u8), *(args[3] as *const usize)) };
    let mut source = String::from_utf8_lossy(source).into_owned();
    while fault().strip_prefix("slow\n").is_some_and(|word| source.contains(word)) {
        thread::sleep(Duration::from_millis(20));
    }
    if let ["miscompile", right, wrong] = Vec::from_iter(fault().lines())[..] {
        source = source.replace(right, wrong);
    }
    let (texts, lengths) = ([source.as_ptr()], [source.len()]);
    (args[2], args[3]) = (texts.as_ptr() as usize, lengths.as_ptr() as usize);
    append_to(".programs", b"+");
    real("clCreateProgramWithSource", args)
}

fn append_to(ending: &str, bytes: &[u8]) {
    let file = fs::File::options().append(true).create(true).open(env::var("FAULT_FILE").unwrap() + ending);
    let _ = file.and_then(|mut file| file.write_all(bytes));
}

/// The first word counts the finds that follow.
fn spoil(words: &mut [u32]) {
    match fault().as_str() {
        "blind" => {
            let hidden = words[1..].iter().take(words[0] as usize).flat_map(|nonce| nonce.to_le_bytes());
            append_to(".hidden", &Vec::from_iter(hidden));
            words[0] = 0;
        }
        "blink" => {
            fs::write(env::var("FAULT_FILE").unwrap(), "").unwrap();
            words[0] = 0;
        }
        "zeros" => words.fill(0),
        "wrong" => words[1..].iter_mut().for_each(|nonce| *nonce ^= 1),
        _ => {}
    }
}

fn nvml(name: &str, [_, second, third, ..]: Args) -> isize {
    let Some(lines) = fault().strip_prefix("nvml\n").map(String::from) else { return 9 };
    let readings = Vec::from_iter(lines.lines().map(|line| line.parse::<u32>().unwrap()));
    let (value, place) = match name {
        "nvmlDeviceGetTemperature" => (readings[0], third),
        // The field's id is at offset 0, its status at 28 and its value at 32.
        "nvmlDeviceGetFieldValues" => match (unsafe { *(third as *const u32) }, readings.get(1)) {
            (82, Some(&memory)) => (memory, third + 32),
            _ => (3, third + 28),
        },
        "nvmlDeviceGetClockInfo" => (if second as u32 == 0 { 1980 } else { 2619 }, third),
        "nvmlDeviceGetPowerUsage" => (310_000, second),
        "nvmlDeviceGetFanSpeed" => (55, second),
        "nvmlDeviceGetUtilizationRates" => (readings.get(2).copied().unwrap_or(0), second),
        _ => return 0,
    };
    answer(&value.to_le_bytes(), place, 0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn getrandom(place: *mut u8, length: usize, _flags: u32) -> isize {
    if length == 0 {
        return 0;
    } else if length == 32 && fault() == "no entropy" {
        unsafe { *__errno_location() = EIO };
        return -1;
    }
    let bytes = unsafe { slice::from_raw_parts_mut(place, length) };
    fs::File::open("/dev/urandom").and_then(|mut file| file.read_exact(bytes)).unwrap();
    if length == 32 && fault() == "entropy" {
        append_to(".draws", bytes);
    }
    length as isize
}

macro_rules! export {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize, h: usize, i: usize) -> isize {
            call(stringify!($name), [a, b, c, d, e, f, g, h, i])
        }
    )*};
}

export! {
    clGetPlatformIDs clGetPlatformInfo clGetDeviceIDs clGetDeviceInfo clGetContextInfo clGetCommandQueueInfo
    clGetProgramInfo clGetProgramBuildInfo clGetKernelInfo clGetEventInfo clBuildProgram clSetKernelArg
    clEnqueueNDRangeKernel clEnqueueFillBuffer clEnqueueReadBuffer clEnqueueWriteBuffer clFlush clFinish
    clCreateContext clCreateCommandQueue clCreateBuffer clCreateProgramWithSource clCreateProgramWithBinary
    clCreateKernel clRetainContext clReleaseContext clRetainCommandQueue clReleaseCommandQueue clRetainMemObject
    clReleaseMemObject clRetainProgram clReleaseProgram clRetainKernel clReleaseKernel clRetainEvent clReleaseEvent
    clGetKernelArgInfo nvmlInit_v2 nvmlDeviceGetHandleByPciBusId_v2 nvmlDeviceGetTemperature nvmlDeviceGetClockInfo
    nvmlDeviceGetPowerUsage nvmlDeviceGetFanSpeed nvmlDeviceGetFieldValues nvmlDeviceGetUtilizationRates
}
