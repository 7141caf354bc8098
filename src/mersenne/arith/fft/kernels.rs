//! Builds the kernels of one transform, and ties each to its buffers.

use super::config::INNER;
use super::config::Line;
use super::config::Shape;
use super::tables;
use crate::opencl::Arg;
use crate::opencl::Buffer;
use crate::opencl::Call;
use crate::opencl::Context;
use crate::opencl::DeviceInfo;
use crate::opencl::Program;
use crate::opencl::Result;
use crate::opencl::Source;
use crate::opencl::cl_file;

/// For the kernels whose items work alone.
const LOOSE_GROUP: usize = 64;
/// Two groups of 256 then fit on a compute unit, and one reads memory while the other computes.
const NVIDIA_REGISTERS: usize = 128;

/// A number on the device, as words, and the kernels that lead from it and to it.
pub struct Number {
    pub words: Buffer<i32>,
    pub lift: Call,
    pub land: [Call; 2],
}

pub struct Kernels {
    pub numbers: Vec<Number>,
    pub split: Vec<Call>,
    pub square: Call,
    pub hold: Call,
    pub multiply: Call,
    pub join: Vec<Call>,
    pub carry: Vec<Call>,
    /// After the carries come 8 bytes for the largest rounding error, and the count of arrivals at each seam.
    pub run_carries: Buffer<u8>,
    _bound: (Vec<Buffer<f64>>, Buffer<u8>),
}

/// The programs for the columns, for the rows, and for each pass.
pub fn sources(info: &DeviceInfo, shape: &Shape, measures_rounding: bool) -> Vec<Source> {
    let common = |group| {
        let source = Source::new(info, false, group).define("HEIGHT", shape.height());
        source
            .with(&[cl_file!("prp/complex.cl"), &tables::unit_roots()])
            .with(&[cl_file!("prp/butterfly.cl"), cl_file!("prp/layout.cl")])
    };
    let lines = |Line { radices: [first, second, third], group }| {
        let mut source = common(group).define("INNER", INNER).define("IS_NVIDIA", info.takes_ptx);
        if info.takes_ptx {
            source.options += &format!(" -cl-nv-maxrregcount={NVIDIA_REGISTERS}");
        }
        source
            .define("RADIX_1", first)
            .define("RADIX_2", second)
            .define("RADIX_3", third)
            .with(&[cl_file!("prp/fft.cl")])
    };
    let columns = lines(shape.column)
        .define("PAIRS", shape.pairs())
        .define("RUN_PAIRS", shape.run)
        .define("FUSED_FIXUP", shape.mends_at_once)
        .define("MEASURES_ROUNDOFF", measures_rounding)
        .with(&[cl_file!("prp/ibdwt.cl"), cl_file!("prp/columns.cl")]);
    let rows = lines(shape.row).define("PASS_1", shape.passes[0]).define("PASS_2", shape.passes[1]);
    let passes = shape.passes().map(|(radix, pieces)| {
        let source = common(LOOSE_GROUP).define("RADIX", radix).define("PIECES", pieces);
        source.define("SPAN", 2 * shape.pairs() / pieces / radix).with(&[cl_file!("prp/passes.cl")])
    });
    Vec::from_iter([columns, rows.with(&[cl_file!("prp/rows.cl")])].into_iter().chain(passes))
}

pub fn run_carry_bytes(shape: &Shape) -> usize {
    8 * (shape.runs() * shape.height() + 1) + 4 * shape.runs()
}

fn held_doubles(shape: &Shape) -> usize {
    4 * shape.row_groups() * shape.row.points()
}

/// The bytes of the largest buffer, and about those of all.
pub fn appetite(shape: &Shape, numbers: usize) -> (u64, u64) {
    let (length, seams) = (shape.length(), 24 * shape.runs() * shape.height());
    let (largest, tables) = (8 * held_doubles(shape), length);
    (largest as u64, (largest + 8 * length + 4 * length * numbers + seams + tables) as u64)
}

impl Kernels {
    /// The buffers come first, so that a lack of memory shows before the wait for the compiler.
    pub fn new(context: &Context, shape: &Shape, exponent: u32, numbers: usize, sources: &[Source]) -> Result<Self> {
        let (length, seam_rows) = (shape.length(), shape.runs() * shape.height());
        let (spectrum, held) = (context.allocate::<f64>(length)?, context.allocate::<f64>(held_doubles(shape))?);
        let (seams, run_carries) = (context.allocate::<u8>(16 * seam_rows)?, context.allocate(run_carry_bytes(shape))?);
        let words = (0..numbers).map(|_| context.allocate(length)).collect::<Result<Vec<_>>>()?;
        let upload = |table: Vec<[f64; 2]>| context.upload(table.as_flattened());
        let (column_turns, weights) = (upload(tables::column_turns(shape))?, upload(tables::weights(shape, exponent))?);
        let (row_turns, inner_turns) =
            (upload(tables::row_turns(shape))?, upload(tables::stage_turns(INNER, shape.row.team()))?);

        let programs = sources.iter().map(|source| source.build(context)).collect::<Result<Vec<_>>>()?;
        let (fields, loose) =
            (tables::exponent_fields(length, exponent), LOOSE_GROUP.min(context.device.max_group_size));
        let in_groups = |program: &Program, name, groups: usize, line: Line, args: &[Arg]| {
            program.kernel(name)?.bind(groups * line.group, line.group, args)
        };
        let on_columns = |name, groups, has_number: bool, number: &Buffer<i32>| {
            let flag = [has_number.into()];
            let buffers =
                [spectrum.arg(), number.arg(), seams.arg(), run_carries.arg(), column_turns.arg(), weights.arg()];
            in_groups(
                &programs[0],
                name,
                groups,
                shape.column,
                &[&[Arg::words(&fields), Arg::words(&flag)], &buffers[..]].concat(),
            )
        };
        let on_rows = |name| {
            let args = [spectrum.arg(), held.arg(), row_turns.arg(), inner_turns.arg()];
            in_groups(&programs[1], name, shape.row_groups(), shape.row, &args)
        };
        let number = |words: Buffer<i32>| {
            let args = [Arg::words(&fields), words.arg(), seams.arg(), run_carries.arg()];
            let mend = programs[0].kernel("carry_fixup")?.bind(seam_rows, loose, &args)?;
            let land = [on_columns("carry_fused", shape.runs(), true, &words)?, mend];
            Ok(Number { lift: on_columns("forward_columns", shape.pairs(), true, &words)?, land, words })
        };
        let between_steps = |name| on_columns(name, shape.runs(), false, &words[0]);
        let names = ["carry_fused"].into_iter().chain((!shape.mends_at_once).then_some("forward_columns"));
        let carry = names.map(between_steps).collect::<Result<_>>()?;

        let (mut split, mut join, mut bound) = (Vec::new(), Vec::new(), Vec::new());
        for ((radix, pieces), program) in shape.passes().zip(&programs[2..]) {
            let turns = upload(tables::stage_turns(radix, pieces * shape.height()))?;
            let pass = |name| program.kernel(name)?.bind(length / 2 / radix, loose, &[spectrum.arg(), turns.arg()]);
            split.push(pass("forward_row_pass")?);
            join.insert(0, pass("inverse_row_pass")?);
            bound.push(turns);
        }
        let numbers = words.into_iter().map(number).collect::<Result<_>>()?;
        let (square, hold, multiply) = (on_rows("square_rows")?, on_rows("forward_rows")?, on_rows("multiply_rows")?);
        bound.extend([spectrum, held, column_turns, weights, row_turns, inner_turns]);
        Ok(Self { numbers, split, square, hold, multiply, join, carry, run_carries, _bound: (bound, seams) })
    }
}
