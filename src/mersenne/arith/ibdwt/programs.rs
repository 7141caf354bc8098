//! Puts together the programs of one transform.

use super::{
    Arithmetic,
    config::{Line, TransformConfig},
    fft::Doubles,
    ntt::{BOTH_PLANES, M31_PLANE, M61_PLANE},
    points::Points,
};
use crate::opencl::{DeviceInfo, Shuffles, Source, cl_file};

/// The group size for kernels whose work-items share nothing.
pub const SMALL_GROUP: usize = 64;
/// Two groups of 256 then fit on a compute unit, and one reads memory while the other computes. With 80 registers three
/// groups fit, but an iteration of the FFT takes 57% longer on an H100.
const NVIDIA_REGISTERS: usize = 128;

/// What the columns and the passes compute with.
pub fn whole_points(arithmetic: Arithmetic) -> &'static dyn Points {
    match arithmetic {
        Arithmetic::Doubles => &Doubles,
        Arithmetic::Integers => &BOTH_PLANES,
    }
}

/// What each program for the rows computes with. With one plane at a time, a row twice as long fits in local memory.
pub fn row_points(arithmetic: Arithmetic) -> &'static [&'static dyn Points] {
    match arithmetic {
        Arithmetic::Doubles => &[&Doubles],
        Arithmetic::Integers => &[&M61_PLANE, &M31_PLANE],
    }
}

/// What every program starts with.
pub fn common_source(info: &DeviceInfo, config: &TransformConfig, points: &dyn Points, group: usize) -> Source {
    let source = Source::new(info, config.is_fast, group)
        .define("IS_NVIDIA", info.takes_ptx)
        .define("HEIGHT", config.height())
        .define("WIDTH", config.width())
        .define("PASS_1", config.passes[0])
        .define("PASS_2", config.passes[1])
        .define("CACHED_PERCENT", config.cached_percent)
        .with(&[cl_file!("prp/group.cl"), cl_file!("prp/cache_policy.cl")]);
    points.define(source, config).with(&[cl_file!("prp/radix.cl"), cl_file!("prp/layout.cl")])
}

/// The programs for the columns, then for the rows, and then for each pass.
pub fn sources(info: &DeviceInfo, config: &TransformConfig, measures_error: bool) -> Vec<Source> {
    let lines = |points, count: usize, Line { radices: [first, second, third], inner, group }| {
        let mut source = common_source(info, config, points, group).define("LINES", count).define("INNER", inner);
        if info.takes_ptx {
            source.options += &format!(" -cl-nv-maxrregcount={NVIDIA_REGISTERS}");
        } else if info.shuffles == Some(Shuffles::Intel) && config.arithmetic == Arithmetic::Integers {
            // The points of a line spill out of a thread's usual 128 registers. GPUs before Arc ignore the option.
            source.options += " -cl-intel-256-GRF-per-thread";
        }
        source
            .define("RADIX_1", first)
            .define("RADIX_2", second)
            .define("RADIX_3", third)
            .with(&[cl_file!("prp/stages.cl")])
    };
    let whole = whole_points(config.arithmetic);
    let columns = lines(whole, 2, config.column)
        .define("RUN_PAIRS", config.run)
        .define("FUSED_FIXUP", config.is_fast)
        .define("MEASURES_ERROR", measures_error)
        .with(&[cl_file!("prp/words.cl"), whole.carry_file()])
        .with(&[cl_file!("prp/fences.cl"), cl_file!("prp/columns.cl")]);
    let rows = |is_part: bool| {
        row_points(config.arithmetic).iter().map(move |&points| {
            lines(points, points.row_lines(), config.row).define("IS_PART", is_part).with(&[points.rows_file()])
        })
    };
    let columns = if config.fuses_iterations { with_iterations(config, rows(true), columns) } else { columns };
    let passes = config.passes().map(|(radix, pieces)| {
        let source = common_source(info, config, whole, SMALL_GROUP).define("RADIX", radix).define("PIECES", pieces);
        source.define("SPAN", config.width() / pieces / radix).with(&[cl_file!("prp/passes.cl")])
    });
    Vec::from_iter([columns].into_iter().chain(rows(false)).chain(passes))
}

/// Adds the kernel of `iterations.cl`, which needs the rows' code as well, to the columns' program.
fn with_iterations(config: &TransformConfig, rows: impl Iterator<Item = Source>, columns: Source) -> Source {
    let rows =
        rows.enumerate().map(|(plane, rows)| (format!("rows_{plane}_"), rows.with(&[cl_file!("prp/row_part.cl")])));
    let columns = columns.define("LOCAL_BYTES", config.local_bytes()).with(&[cl_file!("prp/iterations.cl")]);
    Source::join(rows.chain([(String::new(), columns)]))
}
