//! Builds the kernels of one transform, and binds each to its buffers.

use super::{
    config::{Line, TransformConfig},
    tables,
};
use crate::opencl::{Arg, Buffer, Call, Context, DeviceInfo, Program, Result, Source, cl_file};

/// The group size for kernels whose work-items share nothing.
const SMALL_GROUP: usize = 64;
/// Two groups of 256 then fit on a compute unit, and one reads memory while the other computes. With 80 registers three
/// groups fit, but an iteration takes 57% longer on an H100.
const NVIDIA_REGISTERS: usize = 128;

/// A number on the device, as words, with the column kernels that read it and write it.
pub struct DeviceRegister {
    pub words: Buffer<i32>,
    pub forward: Call,
    pub inverse: [Call; 2],
}

pub struct Kernels {
    pub registers: Vec<DeviceRegister>,
    /// The passes through global memory before the row kernel. `join` undoes them.
    pub split: Vec<Call>,
    pub square: Call,
    /// Transforms the operand that `multiply` will use.
    pub preload: Call,
    pub multiply: Call,
    pub join: Vec<Call>,
    pub carry: Vec<Call>,
    /// The carries of each run, then 8 bytes for the largest roundoff error, and a counter for each carry boundary.
    pub run_carries: Buffer<u8>,
    _bound: (Vec<Buffer<f64>>, Buffer<u8>),
}

/// The programs for the columns, for the rows, and for each pass.
pub fn sources(info: &DeviceInfo, config: &TransformConfig, measures_roundoff: bool) -> Vec<Source> {
    let common = |group| {
        let source = Source::new(info, false, group).define("HEIGHT", config.height());
        source
            .with(&[cl_file!("prp/fft/complex.cl"), &tables::unit_roots()])
            .with(&[cl_file!("prp/fft/butterfly.cl"), cl_file!("prp/layout.cl")])
    };
    let lines = |Line { radices: [first, second, third], inner, group }| {
        let mut source = common(group).define("INNER", inner).define("IS_NVIDIA", info.takes_ptx);
        if info.takes_ptx {
            source.options += &format!(" -cl-nv-maxrregcount={NVIDIA_REGISTERS}");
        }
        source
            .define("RADIX_1", first)
            .define("RADIX_2", second)
            .define("RADIX_3", third)
            .with(&[cl_file!("prp/stages.cl")])
    };
    let columns = lines(config.column)
        .define("PAIRS", config.pairs())
        .define("RUN_PAIRS", config.run)
        .define("FUSED_FIXUP", config.fuses_fixup)
        .define("MEASURES_ROUNDOFF", measures_roundoff)
        .with(&[cl_file!("prp/fft/carry.cl"), cl_file!("prp/columns.cl")]);
    let rows = lines(config.row).define("PASS_1", config.passes[0]).define("PASS_2", config.passes[1]);
    let passes = config.passes().map(|(radix, pieces)| {
        let source = common(SMALL_GROUP).define("RADIX", radix).define("PIECES", pieces);
        source.define("SPAN", 2 * config.pairs() / pieces / radix).with(&[cl_file!("prp/passes.cl")])
    });
    Vec::from_iter([columns, rows.with(&[cl_file!("prp/fft/rows.cl")])].into_iter().chain(passes))
}

pub fn run_carry_bytes(config: &TransformConfig) -> usize {
    8 * (config.runs() * config.height() + 1) + 4 * config.runs()
}

fn multiplier_doubles(config: &TransformConfig) -> usize {
    4 * config.row_groups() * config.row.points()
}

/// The size in bytes of the largest buffer, and roughly that of all buffers together.
pub fn memory_needed(config: &TransformConfig, registers: usize) -> (u64, u64) {
    let (length, boundaries) = (config.length(), 24 * config.runs() * config.height());
    let (largest, tables) = (8 * multiplier_doubles(config), length);
    (largest as u64, (largest + 8 * length + 4 * length * registers + boundaries + tables) as u64)
}

impl Kernels {
    /// The buffers come first, so that a lack of memory shows before the wait for the compiler.
    pub fn new(
        context: &Context,
        config: &TransformConfig,
        exponent: u32,
        registers: usize,
        sources: &[Source],
    ) -> Result<Self> {
        let (length, boundary_rows) = (config.length(), config.runs() * config.height());
        let (spectrum, multiplier_rows) =
            (context.allocate::<f64>(length)?, context.allocate::<f64>(multiplier_doubles(config))?);
        let (boundaries, run_carries) =
            (context.allocate::<u8>(16 * boundary_rows)?, context.allocate(run_carry_bytes(config))?);
        let words = (0..registers).map(|_| context.allocate(length)).collect::<Result<Vec<_>>>()?;
        let upload = |table: Vec<[f64; 2]>| context.upload(table.as_flattened());
        let (column_twiddles, weights) =
            (upload(tables::column_twiddles(config))?, upload(tables::weights(config, exponent))?);
        let (row_twiddles, inner_twiddles) = (
            upload(tables::row_twiddles(config))?,
            upload(tables::stage_twiddles(config.row.inner, config.row.tiles()))?,
        );

        let programs = sources.iter().map(|source| source.build(context)).collect::<Result<Vec<_>>>()?;
        let (fields, small_group) =
            (tables::exponent_fields(length, exponent), SMALL_GROUP.min(context.device.max_group_size));
        let in_groups = |program: &Program, name, groups: usize, line: Line, args: &[Arg]| {
            program.kernel(name)?.bind(groups * line.group, line.group, args)
        };
        let on_columns = |name, groups, has_number: bool, number: &Buffer<i32>| {
            let flag = [has_number.into()];
            let buffers = [
                spectrum.arg(),
                number.arg(),
                boundaries.arg(),
                run_carries.arg(),
                column_twiddles.arg(),
                weights.arg(),
            ];
            in_groups(
                &programs[0],
                name,
                groups,
                config.column,
                &[&[Arg::words(&fields), Arg::words(&flag)], &buffers[..]].concat(),
            )
        };
        let on_rows = |name| {
            let args = [spectrum.arg(), multiplier_rows.arg(), row_twiddles.arg(), inner_twiddles.arg()];
            in_groups(&programs[1], name, config.row_groups(), config.row, &args)
        };
        let number = |words: Buffer<i32>| {
            let args = [Arg::words(&fields), words.arg(), boundaries.arg(), run_carries.arg()];
            let fixup = programs[0].kernel("carry_fixup")?.bind(boundary_rows, small_group, &args)?;
            let inverse = [on_columns("carry_fused", config.runs(), true, &words)?, fixup];
            Ok(DeviceRegister { forward: on_columns("forward_columns", config.pairs(), true, &words)?, inverse, words })
        };
        let between_iterations = |name| on_columns(name, config.runs(), false, &words[0]);
        let names = ["carry_fused"].into_iter().chain((!config.fuses_fixup).then_some("forward_columns"));
        let carry = names.map(between_iterations).collect::<Result<_>>()?;

        let (mut split, mut join, mut bound) = (Vec::new(), Vec::new(), Vec::new());
        for ((radix, pieces), program) in config.passes().zip(&programs[2..]) {
            let twiddles = upload(tables::stage_twiddles(radix, pieces * config.height()))?;
            let pass =
                |name| program.kernel(name)?.bind(length / 2 / radix, small_group, &[spectrum.arg(), twiddles.arg()]);
            split.push(pass("forward_row_pass")?);
            join.insert(0, pass("inverse_row_pass")?);
            bound.push(twiddles);
        }
        let registers = words.into_iter().map(number).collect::<Result<_>>()?;
        let (square, preload, multiply) =
            (on_rows("square_rows")?, on_rows("forward_rows")?, on_rows("multiply_rows")?);
        bound.extend([spectrum, multiplier_rows, column_twiddles, weights, row_twiddles, inner_twiddles]);
        Ok(Self { registers, split, square, preload, multiply, join, carry, run_carries, _bound: (bound, boundaries) })
    }
}
