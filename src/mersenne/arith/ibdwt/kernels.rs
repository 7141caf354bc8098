//! Builds the kernels of one transform, and binds each to its buffers.

use super::{
    Arithmetic,
    config::{Line, NTT_TWIDDLE_BYTES, TransformConfig},
    programs::{SMALL_GROUP, row_points, whole_points},
    roots,
    subtrahend::Subtrahend,
};
use crate::opencl::{Arg, Buffer, Call, Context, Program, Result, Source};

/// A number on the device, as words, with the column kernels that read it and write it.
pub struct DeviceRegister {
    pub words: Buffer<u8>,
    pub forward: Call,
    /// `carry_fused` comes first.
    pub inverse: [Call; 2],
}

pub struct Kernels {
    pub registers: Vec<DeviceRegister>,
    /// The passes through global memory before the row kernels. `join` undoes them.
    pub split: Vec<Call>,
    pub square: Vec<Call>,
    /// Transforms the operand that `multiply` will use.
    pub preload: Vec<Call>,
    pub multiply: Vec<Call>,
    pub join: Vec<Call>,
    /// `carry_fused` comes first.
    pub carry: Vec<Call>,
    /// `square` and `carry` in one kernel, if the config fuses iterations.
    pub iteration: Option<Call>,
    /// The carries of each run, then 8 bytes for the largest error, a counter for each carry boundary, and the two
    /// counters of `iteration`.
    pub run_carries: Buffer<u8>,
    _bound: Vec<Buffer<u8>>,
}

pub fn run_carry_bytes(config: &TransformConfig) -> usize {
    8 * (config.runs() * config.height() + 1) + 4 * (config.runs() + 2)
}

/// Each run saves four words of each row.
fn boundary_bytes(config: &TransformConfig) -> usize {
    4 * config.arithmetic.word_bytes() * config.runs() * config.height()
}

fn spectrum_bytes(config: &TransformConfig) -> usize {
    config.buffer_points() * config.arithmetic.point_bytes()
}

/// The size in bytes of the largest buffer, and roughly that of all buffers together.
pub fn memory_needed(config: &TransformConfig, registers: usize) -> (u64, u64) {
    let (length, row) = (config.length(), config.row);
    let tables = match config.arithmetic {
        Arithmetic::Doubles => length,
        Arithmetic::Integers => {
            NTT_TWIDDLE_BYTES * config.row_groups() * (row.middle_twiddles() + 2 * row.first_twiddles())
        }
    };
    let boundaries = boundary_bytes(config) + run_carry_bytes(config);
    let (largest, words) = (spectrum_bytes(config), config.arithmetic.word_bytes() * length * registers);
    (largest as u64, (2 * largest + words + boundaries + tables) as u64)
}

fn in_groups(program: &Program, name: &'static str, groups: usize, line: Line, args: &[Arg]) -> Result<Call> {
    program.kernel(name)?.bind(groups * line.group, line.group, args)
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
        let (allocate, upload) = (|bytes| context.allocate::<u8>(bytes), |table: Vec<u8>| context.upload(&table));
        let (spectrum, multiplier) = (allocate(spectrum_bytes(config))?, allocate(spectrum_bytes(config))?);
        let (boundaries, run_carries) = (allocate(boundary_bytes(config))?, allocate(run_carry_bytes(config))?);
        let words = (0..registers).map(|_| allocate(config.arithmetic.word_bytes() * length));
        let (words, whole) = (words.collect::<Result<Vec<_>>>()?, whole_points(config.arithmetic));
        let column_twiddles = upload(whole.twiddles(&mut roots::column_roots(config)))?;
        let weights = upload(whole.weights(config, exponent))?;
        let row_tables = row_points(config.arithmetic).iter().map(|points| {
            Ok([upload(points.row_twiddles(config))?, upload(points.twiddles(&mut roots::inner_roots(&config.row)))?])
        });
        let row_tables = row_tables.collect::<Result<Vec<_>>>()?;

        let programs = sources.iter().map(|source| source.build(context)).collect::<Result<Vec<_>>>()?;
        let (columns, (rows, passes)) = (&programs[0], programs[1..].split_at(row_tables.len()));
        let (fields, small_group) =
            (roots::exponent_fields(length, exponent), SMALL_GROUP.min(context.device.max_group_size));
        let nothing = Subtrahend::none(config.arithmetic);
        let on_columns = |name, groups, has_number: bool, number: &Buffer<u8>| {
            let flag = [has_number.into()];
            let buffers = [&spectrum, number, &boundaries, &run_carries, &column_twiddles, &weights].map(Buffer::arg);
            let mut args = [&[Arg::words(&fields), Arg::words(&flag)], &buffers[..]].concat();
            args.extend(nothing.args().into_iter().filter(|_| name == "carry_fused"));
            in_groups(columns, name, groups, config.column, &args)
        };
        let on_rows = |name| {
            let calls = rows.iter().zip(&row_tables).map(|(program, [own, inner])| {
                let args = [&spectrum, &multiplier, own, inner].map(Buffer::arg);
                in_groups(program, name, config.row_groups(), config.row, &args)
            });
            calls.collect::<Result<Vec<_>>>()
        };
        let number = |words: Buffer<u8>| {
            let args = [Arg::words(&fields), words.arg(), boundaries.arg(), run_carries.arg()];
            let fixup = columns.kernel("carry_fixup")?.bind(boundary_rows, small_group, &args)?;
            let inverse = [on_columns("carry_fused", config.runs(), true, &words)?, fixup];
            Ok(DeviceRegister { forward: on_columns("forward_columns", config.pairs(), true, &words)?, inverse, words })
        };
        let between_iterations = |name| on_columns(name, config.runs(), false, &words[0]);
        let names = ["carry_fused"].into_iter().chain((!config.is_fast).then_some("forward_columns"));
        let carry = names.map(between_iterations).collect::<Result<_>>()?;
        let iteration = config.fuses_iterations.then(|| {
            let buffers = [&spectrum, &boundaries, &run_carries, &column_twiddles, &weights].into_iter();
            let buffers = buffers.chain(row_tables.iter().flatten()).map(Buffer::arg);
            let args = Vec::from_iter([Arg::words(&fields)].into_iter().chain(buffers));
            in_groups(columns, "iterate", rows.len() * config.row_groups() + config.runs(), config.column, &args)
        });
        let iteration = iteration.transpose()?;

        let (mut split, mut join, mut bound) = (Vec::new(), Vec::new(), Vec::new());
        for ((radix, pieces), program) in config.passes().zip(passes) {
            let twiddles = upload(whole.twiddles(&mut roots::stage_roots(radix, pieces * config.height())))?;
            let pass =
                |name| program.kernel(name)?.bind(length / 2 / radix, small_group, &[spectrum.arg(), twiddles.arg()]);
            split.push(pass("forward_row_pass")?);
            join.insert(0, pass("inverse_row_pass")?);
            bound.push(twiddles);
        }
        let registers = words.into_iter().map(number).collect::<Result<_>>()?;
        let (square, preload, multiply) =
            (on_rows("square_rows")?, on_rows("forward_rows")?, on_rows("multiply_rows")?);
        bound.extend([spectrum, multiplier, boundaries, column_twiddles, weights]);
        bound.extend(row_tables.into_iter().flatten());
        Ok(Self { registers, split, square, preload, multiply, join, carry, iteration, run_carries, _bound: bound })
    }
}
