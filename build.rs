//! `ocl` always links with `-lOpenCL`. An empty linker script satisfies GNU's linker and Zig's, and
//! `src/opencl/loader.rs` supplies the symbols, so no OpenCL is needed to build or start.

use std::{env, error::Error, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    let out_dir = env::var("OUT_DIR")?;
    fs::write(Path::new(&out_dir).join("libOpenCL.so"), "/* empty */\n")?;
    println!("cargo::rustc-link-search=native={out_dir}");
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
