//! `ocl` always links with `-lOpenCL`. An empty archive satisfies the linker, and
//! `src/opencl/loader.rs` supplies the symbols, so no OpenCL is needed to build or start.

use std::{env, error::Error, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    let out_dir = env::var("OUT_DIR")?;
    fs::write(Path::new(&out_dir).join("libOpenCL.a"), b"!<arch>\n")?;
    println!("cargo::rustc-link-search=native={out_dir}");
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
