//! The kernels, on the first OpenCL device.

use super::{check_residues, default_options, on_device};
use crate::{
    mersenne::{
        arith::{
            ibdwt::{Plan, TransformConfig, TransformOptions, lengths, sources, unit_roots},
            residue::HostMemoryError,
        },
        prp::{gerbicz::State, squarer::CheckedSquarer},
    },
    opencl::{Context, Source, cl_file},
    platform::storage,
    testing::{amdgcn_assembly, opencl_device},
};
use std::f64::consts::TAU;

const PROBE: &str = "
kernel void probe(global Complex *rows) {
#define TRY(n) { Complex x[n]; EACH(i, n) x[i] = rows[16 * n + i]; dft(n, x); EACH(i, n) rows[16 * n + i] = x[i]; }
    TRY(2) TRY(3) TRY(4) TRY(5) TRY(6) TRY(7) TRY(8) TRY(9) TRY(10) TRY(11) TRY(12) TRY(13) TRY(14) TRY(15) TRY(16)
}";

/// Without AMD's library these would be calls, around which the compiler must spill.
const AMD_BUILT_INS: &str = "
#define barrier(flags) __builtin_amdgcn_s_barrier()
#define get_local_id(dimension) __builtin_amdgcn_workitem_id_x()
#define get_group_id(dimension) __builtin_amdgcn_workgroup_id_x()
#define fma(a, b, c) ((a) * (b) + (c))
#define min(a, b) ((a) < (b) ? (a) : (b))
#define mul_hi(a, b) (uint)((ulong)(a) * (b) >> 32)
";

#[test]
fn each_small_transform_is_the_plain_sum() {
    let context = Context::new(&opencl_device(), storage::cache_folder()).unwrap();
    let files = [cl_file!("prp/fft/complex.cl"), &unit_roots(), cl_file!("prp/fft/butterfly.cl"), PROBE];
    let kernel = Source::new(&context.device, false, 1).with(&files).build(&context).unwrap().kernel("probe").unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let given = Vec::from_iter((0..17 * 32).map(|_| random.f64() - 0.5));
    let (queue, rows) = (context.queue().unwrap(), context.allocate(given.len()).unwrap());
    queue.write(&rows, &given).unwrap();
    // SAFETY: the one item stays within 17 rows of 16 points.
    unsafe { queue.launch(&kernel, 1, 1, &[rows.arg()]) }.unwrap().wait().unwrap();
    let transformed = queue.read(&rows, given.len()).unwrap();
    for (n, k) in (2..=16).flat_map(|n| (0..n).map(move |k| (n, k))) {
        let sum = (0..n).fold([0.0; 2], |[x, y], j| {
            let ((sin, cos), point) = ((-TAU * (j * k) as f64 / n as f64).sin_cos(), &given[32 * n + 2 * j..]);
            [x + point[0] * cos - point[1] * sin, y + point[0] * sin + point[1] * cos]
        });
        assert!((0..2).all(|part| (transformed[32 * n + 2 * k + part] - sum[part]).abs() < 1e-13), "{k} of {n}");
    }
}

#[test]
fn a_small_exponent_reaches_the_known_residues() {
    check_residues(opencl_device(), 10_007, default_options(), 10_007);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_larger_exponents_reach_the_known_residues() {
    check_residues(opencl_device(), 44_497, default_options(), 44_497);
    check_residues(opencl_device(), 756_839, default_options(), 1000);
    check_residues(opencl_device(), 6_972_593, default_options(), 100);
}

#[test]
fn rows_that_take_two_passes_through_global_memory_give_the_same_residues() {
    let options = TransformOptions {
        is_fast: false,
        is_tall: true,
        longest_line: 24,
        groups_per_unit: Some(3),
        ..default_options()
    };
    let config =
        TransformConfig::new(&opencl_device(), &options, lengths::for_exponent(1_257_787, 0).unwrap()).unwrap();
    assert_eq!(config.passes, [16, 8]);
    check_residues(opencl_device(), 1_257_787, options, 100);
}

#[test]
fn small_tiles_give_the_same_residues() {
    check_residues(opencl_device(), 100_003, TransformOptions { has_small_tiles: true, ..default_options() }, 10_000);
}

/// PoCL's threads see each other's writes as NVIDIA's groups do. With more groups than threads, some are second to
/// reach their own carry boundary, and the others the next one.
#[test]
fn the_fused_carry_fixup_gives_the_same_residues() {
    let options = TransformOptions { is_fast: true, groups_per_unit: Some(3), ..default_options() };
    check_residues(opencl_device(), 100_003, options, 10_000);
}

#[test]
fn a_transform_that_is_really_too_short_gives_way_to_the_next() {
    // At 512 words, about one iteration in some hundreds rounds the wrong way, which the self-test seldom meets.
    let (exponent, iterations) = (11_587, 10_000);
    let (short, right) = on_device(opencl_device(), move |ctx| {
        let start = State::first(exponent);
        let plan = Plan::new(exponent, 0, 0, default_options())?;
        let right = CheckedSquarer::new(plan, 0).reach(ctx, start.clone(), iterations, &mut ())?;
        let mut squarer = CheckedSquarer::new(Plan { length: 512, ..plan }, 0);
        Ok(((squarer.reach(ctx, start, iterations, &mut ())?, squarer.plan.length, squarer.errors), right))
    });
    assert_eq!(short, (right, 768, 2));
}

#[test]
fn no_interval_starts_from_a_number_that_has_changed_in_memory() {
    let refusal = on_device(opencl_device(), |ctx| {
        let mut start = State::first(10_007);
        start.residue.corrupt();
        Ok(CheckedSquarer::new(Plan::new(10_007, 0, 0, default_options())?, 0).reach(ctx, start, 10, &mut ()).err())
    });
    assert!(refusal.unwrap().is::<HostMemoryError>());
}

#[test]
fn the_kernels_compile_for_an_amd_card_without_spills() {
    let mut info = opencl_device();
    (info.is_gpu, info.local_memory, info.max_group_size, info.compute_units) = (true, 64 << 10, 256, 60);
    let config = TransformConfig::new(&info, &default_options(), 15 << 19).unwrap();
    assert_eq!(config.passes().count(), 1);
    for mut source in sources(&info, &config, false) {
        source.text.insert_str(0, AMD_BUILT_INS);
        let assembly = amdgcn_assembly(&source);
        assert!(assembly.contains("v_fma_f64"));
        assert!(assembly.lines().filter(|line| line.contains(".vgpr_spill_count")).all(|line| line.ends_with(" 0")));
    }
}
