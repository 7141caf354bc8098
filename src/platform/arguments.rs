//! The command line, which every user of the machine can read until it is overwritten.

use std::{
    env,
    ffi::{CStr, OsString, c_char},
    ops::Range,
    os::unix::ffi::OsStrExt,
    sync::LazyLock,
};

unsafe extern "C" {
    /// The C library's pointer to the first argument. The kernel has put the others right after it.
    static program_invocation_name: *mut c_char;
}

/// The arguments as given, with the program's name first. `env::args` would show what [`hide`] has left.
pub static ORIGINAL: LazyLock<Vec<OsString>> = LazyLock::new(|| env::args_os().collect());

/// Overwrites parts of what `ps` shows. `secrets_in` is called with the previous argument and the current one.
pub unsafe fn hide(secrets_in: impl Fn(&[u8], &[u8]) -> Vec<Range<usize>>) {
    // SAFETY: the C library sets it before `main`.
    let (mut cursor, mut previous) = (unsafe { program_invocation_name }, &b""[..]);
    for argument in ORIGINAL.iter().map(|argument| argument.as_bytes()) {
        // SAFETY: a string of the kernel's starts here, since all before it were the arguments.
        if unsafe { CStr::from_ptr(cursor) }.to_bytes() != argument {
            return;
        }
        // SAFETY: that string is writable and has this length, and nothing else refers to it now.
        let shown = unsafe { std::slice::from_raw_parts_mut(cursor.cast::<u8>(), argument.len()) };
        secrets_in(previous, argument).into_iter().for_each(|secret| shown[secret].fill(b'x'));
        (cursor, previous) = (cursor.wrapping_add(argument.len() + 1), argument);
    }
}
