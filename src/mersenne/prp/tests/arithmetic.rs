//! The kernels, on the first OpenCL device.

use super::{check_residues, default_options, integers, on_device};
use crate::{
    mersenne::{
        arith::{
            ibdwt::{Arithmetic, Plan, TransformConfig, TransformOptions, lengths::Lengths},
            residue::HostMemoryError,
        },
        prp::{
            gerbicz::State,
            squarer::{CheckedSquarer, plan_for},
        },
    },
    testing::{amdgcn_assembly, opencl_device},
};

/// Without AMD's library these would be calls, around which the compiler must spill.
const AMD_BUILT_INS: &str = "
#define barrier(flags) __builtin_amdgcn_s_barrier()
#define get_local_id(dimension) __builtin_amdgcn_workitem_id_x()
#define get_group_id(dimension) __builtin_amdgcn_workgroup_id_x()
#define fma(a, b, c) ((a) * (b) + (c))
#define min(a, b) ((a) < (b) ? (a) : (b))
#define upsample(high, low) ((ulong)(high) << 32 | (low))
#define mul_hi(a, b) (uint)((ulong)(a) * (b) >> 32)
";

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
    assert_eq!(config_of(1_257_787, options).passes, [16, 8]);
    check_residues(opencl_device(), 1_257_787, options, 100);
}

#[test]
fn small_tiles_give_the_same_residues() {
    check_residues(opencl_device(), 100_003, TransformOptions { has_small_tiles: true, ..default_options() }, 10_000);
}

/// PoCL's threads see each other's writes as NVIDIA's groups do. With more groups than threads, some are second to
/// reach their own carry boundary, and the others the next one.
#[test]
fn the_fused_carry_fixup_and_fused_iterations_give_the_same_residues() {
    let options = TransformOptions { is_fast: true, groups_per_unit: Some(3), ..default_options() };
    assert!(config_of(100_003, options).fuses_iterations);
    check_residues(opencl_device(), 100_003, options, 10_000);
}

fn config_of(exponent: u32, options: TransformOptions) -> TransformConfig {
    Plan::new(exponent, options).unwrap().config(&opencl_device()).unwrap()
}

#[test]
fn integers_reach_the_known_residues() {
    check_residues(opencl_device(), 10_007, integers(), 10_007);
}

/// This length is 3 times a power of two.
#[test]
fn integers_with_the_fused_carry_fixup_and_fused_iterations_give_the_same_residues() {
    let options = TransformOptions { is_fast: true, groups_per_unit: Some(3), ..integers() };
    assert!(config_of(100_003, options).fuses_iterations);
    check_residues(opencl_device(), 100_003, options, 1000);
}

#[test]
fn work_items_that_only_the_rows_need_leave_the_columns_alone() {
    let options = TransformOptions { is_fast: true, groups_per_unit: Some(3), ..integers() };
    let column = config_of(10_007, options).column;
    assert!(column.group > column.tiles());
    check_residues(opencl_device(), 10_007, options, 1000);
}

#[test]
fn integers_in_small_tiles_and_two_passes_give_the_same_residues() {
    let options = TransformOptions { longest_line: 16, has_small_tiles: true, ..integers() };
    assert_eq!(config_of(1_257_787, options).passes, [8, 8]);
    check_residues(opencl_device(), 1_257_787, options, 100);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_larger_exponents_reach_the_known_residues_with_integers() {
    check_residues(opencl_device(), 44_497, integers(), 44_497);
    check_residues(opencl_device(), 756_839, integers(), 1000);
    check_residues(opencl_device(), 20_996_011, integers(), 50);
}

/// Starts at 512 words, with an exponent for which about one iteration in some hundreds goes wrong there. The self-test
/// seldom meets that. Returns the length that the test went on with.
fn length_after_errors(exponent: u32, options: TransformOptions) -> usize {
    let (short, right, length) = on_device(opencl_device(), move |ctx| {
        let (start, mut plan, iterations) = (State::first(exponent), Plan::new(exponent, options)?, 10_000);
        let right = CheckedSquarer::new(plan, 0).reach(ctx, start.clone(), iterations, &mut ())?;
        plan.lengths[options.arithmetic] = 512;
        let mut squarer = CheckedSquarer::new(plan, 0);
        Ok(((squarer.reach(ctx, start, iterations, &mut ())?, squarer.errors), right, squarer.length()))
    });
    assert_eq!(short, (right, 2));
    length
}

#[test]
fn a_transform_that_is_really_too_short_gives_way_to_the_next() {
    assert_eq!(length_after_errors(11_587, default_options()), 768);
}

/// The next length is 9 times a power of two.
#[test]
fn integers_whose_coefficients_wrap_give_way_to_the_next_length() {
    assert_eq!(length_after_errors(22_111, integers()), 576);
}

#[test]
fn no_interval_starts_from_a_number_that_has_changed_in_memory() {
    let refusal = on_device(opencl_device(), |ctx| {
        let mut start = State::first(10_007);
        start.residue.corrupt();
        Ok(CheckedSquarer::new(Plan::new(10_007, default_options())?, 0).reach(ctx, start, 10, &mut ()).err())
    });
    assert!(refusal.unwrap().is::<HostMemoryError>());
}

#[test]
fn the_kernels_compile_for_an_amd_card_without_spills() {
    let mut info = opencl_device();
    (info.is_gpu, info.local_memory, info.max_group_size, info.compute_units) = (true, 64 << 10, 256, 60);
    (info.memory, info.max_allocation) = (8 << 30, 2 << 30);
    for (arithmetic, passes, product) in
        [(Arithmetic::Doubles, 1, "v_fma_f64"), (Arithmetic::Integers, 0, "v_mad_i64_i32")]
    {
        let plan = Plan::new(136_279_841, TransformOptions { arithmetic, ..default_options() }).unwrap();
        assert_eq!(plan.config(&info).unwrap().passes().count(), passes);
        for mut source in plan.sources(&info).unwrap() {
            source.text.insert_str(0, AMD_BUILT_INS);
            let assembly = amdgcn_assembly(&source);
            assert!(assembly.contains(product) && assembly.contains("_f64") == (arithmetic == Arithmetic::Doubles));
            assert!(
                assembly.lines().filter(|line| line.contains(".vgpr_spill_count")).all(|line| line.ends_with(" 0"))
            );
        }
    }
}

#[test]
fn a_card_with_room_for_only_one_arithmetic_gets_that_one() {
    // At this exponent, integers need about a sixth more memory than doubles.
    for (mib, arithmetic) in [(500, Arithmetic::Integers), (400, Arithmetic::Doubles)] {
        let mut info = opencl_device();
        (info.is_gpu, info.local_memory, info.compute_units, info.memory) = (true, 64 << 10, 8, mib << 20);
        let plan = on_device(info, |ctx| plan_for(ctx, 125_000_003, Lengths::default(), 10));
        assert_eq!(plan.options.arithmetic, arithmetic);
    }
}
