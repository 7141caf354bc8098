#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| reaperd::fuzz::stratum2(data));
