//! The field arithmetic against `ruint`, and the backends against libsecp256k1.

use super::{
    VanitySearch,
    backend::{Backend, Hit, VARIANTS},
    checks::new_find_rate,
    config::KernelConfig,
    cpu::CpuBackend,
    field::Field,
    kernels::Kernels,
    lanes::Lanes,
    self_test::SelfTest,
};
use crate::{
    opencl::{Context, DeviceInfo},
    rig::params::Choices,
    testing::{amdgcn_assembly, context_of, gpu, opencl_device, seeded, variants},
    util::background,
    vanity::{
        address::Kind,
        keys::{CURVE, small_key},
        prefix::Form,
    },
};
use proptest::{prelude::*, test_runner::TestRunner};
use ruint::{aliases::U256, uint};

const P: U256 = uint!(0xfffffffffffffffffffffffffffffffffffffffffffffffffffffffefffffc2f_U256);
const PLAIN: Form = Form { kind: Kind::P2pkh, has_patterns: false };
const BATCH: usize = 64;
const PROBE: &str = "
kernel void probe(global uint4 *cases)
{
    global uint4 *own = cases + 8 * get_global_id(0);
    Field a = load_field(own, 1), b = load_field(own + 2, 1);
    store_field(own, 1, multiply(a, b));
    store_field(own + 2, 1, subtract(a, b));
    store_field(own + 4, 1, is_zero(a) ? a : negate(a));
    store_field(own + 6, 1, invert(a));
}";

/// Without AMD's library these would be calls, around which the compiler must spill.
const AMD_BUILT_INS: &str = "
#define amd_bitalign __builtin_amdgcn_alignbit
#define bitselect(a, b, c) ((a) ^ (((a) ^ (b)) & (c)))
#define upsample(high, low) ((ulong)(high) << 32 | (low))
#define clz __builtin_clz
#define barrier(flags) __builtin_amdgcn_s_barrier()
#define atomic_inc(counter) __sync_fetch_and_add(counter, 1)
";

/// Field elements. Many have words that propagate every carry, or lie at either end of the field.
fn elements() -> impl Strategy<Value = U256> {
    let word = prop_oneof![Just(0), Just(1), Just(u32::MAX), Just(u32::MAX - 1), any::<u32>()];
    let small = (any::<u64>(), 0..64).prop_map(|(number, shift)| U256::from(number >> shift));
    prop_oneof![
        any::<[u64; 4]>().prop_map(U256::from_limbs),
        prop::array::uniform8(word).prop_map(|words| U256::from_limbs(bytemuck::cast(words))),
        small.clone(),
        small.prop_map(|number| P - number),
    ]
    .prop_map(|number| number % P)
}

/// In half of these pairs, the product is one of those edge cases too.
fn operands() -> impl Strategy<Value = [U256; 2]> {
    (elements(), elements(), any::<bool>()).prop_map(|(a, b, is_targeted)| {
        [a, a.inv_mod(P).filter(|_| is_targeted).map_or(b, |inverse| inverse.mul_mod(b, P))]
    })
}

fn expected([a, b]: [U256; 2]) -> [[u64; 4]; 4] {
    [a.mul_mod(b, P), a.add_mod(P - b, P), (P - a) % P, a.inv_mod(P).unwrap_or_default()].map(U256::into_limbs)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, ..seeded() })]
    #[test]
    fn the_cpus_field_agrees_with_a_big_integer_crate(operands in operands()) {
        let [a, b] = operands.map(|number| Field(number.into_limbs()));
        prop_assert_eq!([a * b, a - b, -a, a.inverse()].map(|result| result.0), expected(operands));
    }
}

fn check_field(info: &DeviceInfo, config: KernelConfig) {
    let context = Context::new(info, None).unwrap();
    let program = config.field_source(info).with(&[PROBE]).build(&context).unwrap();
    let (kernel, buffer) = (program.kernel("probe").unwrap(), context.allocate::<u32>(32 * BATCH).unwrap());
    let queue = context.queue().unwrap();
    let outcome = TestRunner::new(seeded()).run(&prop::collection::vec(operands(), BATCH).no_shrink(), |cases| {
        let limbs = Vec::from_iter(cases.iter().map(|&[a, b]| [a, b, a, b].map(U256::into_limbs)));
        queue.write(&buffer, bytemuck::cast_slice(&limbs)).unwrap();
        // SAFETY: the buffer has 32 words for each item, and the items are whole groups.
        unsafe { queue.enqueue(&kernel, BATCH, 32, &[buffer.arg()]) }.unwrap();
        for (&case, got) in cases.iter().zip(queue.read(&buffer, 32 * BATCH).unwrap().chunks(32)) {
            prop_assert_eq!(got, bytemuck::cast::<_, [u32; 32]>(expected(case)), "{:x?}", case);
        }
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{config}: {:.900}", failure.to_string()));
}

#[test]
fn the_kernels_field_agrees_with_a_big_integer_crate() {
    let info = opencl_device();
    check_field(&info, KernelConfig::new(&info, &Choices::default()).unwrap());
}

fn check_backend(backend: &mut dyn Backend, forms: impl IntoIterator<Item = Form>) {
    let test = SelfTest::new(backend.geometry()).unwrap();
    for form in forms {
        let (_, key_indexes) = test.launch(form, 1);
        assert!(
            (0..VARIANTS).all(|variant| key_indexes.iter().any(|key_index| key_index % VARIANTS == variant)),
            "{form}"
        );
        assert!(key_indexes.last() > Some(&backend.geometry().keys_per_batch()), "{form}");
        backend.build(form).unwrap();
        test.run(backend, form).unwrap_or_else(|error| panic!("{form}, {}: {error}", backend.describe()));
    }
}

/// A centre that is in the table gives a zero divisor.
fn check_zero_divisor(backend: &mut dyn Backend) {
    let lanes = backend.geometry().group;
    let (launch, _) = SelfTest::new(backend.geometry()).unwrap().launch(PLAIN, lanes);
    let centres = (0..lanes).map(|lane| small_key(if lane == 0 { 5 } else { 1 << 99 }).unwrap().public_key(&CURVE));
    backend.set_centres(0, 0, &Vec::from_iter(centres)).unwrap();
    backend.start(0, &launch).unwrap();
    assert_eq!(backend.finish(0, &launch).unwrap().lanes_done, lanes - 1);
}

#[test]
fn the_cpu_finds_what_the_library_finds_in_all_six_variants() {
    let mut backend = CpuBackend::new(1, 0).unwrap();
    check_backend(&mut backend, Form::all());
    check_zero_divisor(&mut backend);
}

#[test]
fn the_default_kernel_finds_what_the_library_finds_in_all_six_variants() {
    check_kernels([PLAIN]);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_every_kernel_finds_what_the_library_finds_in_all_six_variants() {
    check_kernels(Form::all());
}

fn check_kernels(forms: impl IntoIterator<Item = Form>) {
    let info = opencl_device();
    let mut backend = Kernels::new(context_of(&info), KernelConfig::new(&info, &Choices::default()).unwrap()).unwrap();
    check_backend(&mut backend, forms);
    check_zero_divisor(&mut backend);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_the_fast_kernel_with_odd_sizes_finds_the_same() {
    let config = KernelConfig { is_fast: true, pairs: 19, reloads_centre: true, group: 3 };
    check_backend(&mut Kernels::new(context_of(&opencl_device()), config).unwrap(), [PLAIN]);
}

#[test]
#[ignore = "needs a GPU"]
fn on_a_gpu_every_vanity_kernel_agrees_with_the_library() {
    let check = |info: DeviceInfo| {
        for config in variants(&VanitySearch, &info, |choices| KernelConfig::new(&info, choices)) {
            check_field(&info, config);
            let mut backend = Kernels::new(context_of(&info), config).unwrap();
            check_backend(&mut backend, Form::all());
            check_zero_divisor(&mut backend);
        }
    };
    background::compiler_thread("test", move || check(gpu())).unwrap().join().unwrap();
}

#[test]
fn the_default_kernel_compiles_for_amd_without_spills() {
    check_amd_spills(PLAIN);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_the_largest_kernel_compiles_for_amd_without_spills() {
    check_amd_spills(Form { kind: Kind::Nested, has_patterns: true });
}

fn check_amd_spills(form: Form) {
    let mut info = opencl_device();
    (info.is_gpu, info.has_amd_media_ops) = (true, true);
    let config = KernelConfig::new(&info, &Choices::default()).unwrap();
    let mut source = config.source(&info, form);
    source.text.insert_str(0, AMD_BUILT_INS);
    let assembly = amdgcn_assembly(&source);
    assert!(assembly.contains("v_mad_u64_u32"), "{form}");
    assert!(assembly.lines().filter(|line| line.contains(".vgpr_spill_count")).all(|line| line.ends_with(" 0")));
}

#[test]
fn a_lane_gives_one_key_and_then_starts_anew() {
    let mut lanes = Lanes::new(CpuBackend::new(40, 0).unwrap().geometry(), None);
    let first = lanes.reseed(600).unwrap();
    assert_eq!(Vec::from_iter(first.iter().map(|&(lane, _)| lane)), Vec::from_iter(0..600));
    let hit = Hit { lane: 7, key_index: 1234 };
    assert_eq!(lanes.public_key(hit).unwrap(), lanes.release(hit).unwrap().public_key(&CURVE));
    assert!(lanes.release(Hit { key_index: 0, ..hit }).is_err());
    let [(7, centre)] = lanes.reseed(600).unwrap()[..] else { panic!("only that lane is renewed") };
    assert!(first.iter().all(|&(_, old)| old != centre));
}

#[test]
fn the_find_count_passes_bad_luck_and_fails_a_device_that_loses_a_sixth() {
    let mut count = new_find_rate();
    assert!(count.add(40.0, 0.0).is_ok() && count.add(40.0, 0.0).is_err());
    let mut count = new_find_rate();
    (0..100_000).for_each(|_| _ = count.add(6.0, 6.0).unwrap());
    assert!((0..2000).any(|_| count.add(6.0, 5.0).is_err()));
}
