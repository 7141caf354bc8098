//! The kernels' powering against `ruint`, on moduli and exponents that push each bound.

use crate::{
    mersenne::factor::device::{Arithmetic, KernelConfig},
    opencl::{Context, DeviceInfo},
    rig::params::Choices,
    testing::{gpu, opencl_device, seeded},
};
use proptest::{prelude::*, test_runner::TestRunner};

const PROBE: &str = "
kernel void probe(global uint *cases)
{
    global uint *own = cases + 5 * get_global_id(0);
    Launch launch = {.start_power = own[3], .doublings = own[4]};
    Uint96 q = {upsample(own[2], own[1]), own[0]};
    vstore2(powmod_pair(&launch, q, q), 0, own);
}";
const BATCH: usize = 256;
/// The last candidate of a class may lie this far past its level.
const OVERSHOOT: u128 = 9240 << 32;

/// Odd numbers at both ends of a level and inside it, with words that make the signed halves as large as they get.
fn moduli(bitlo: u32) -> impl Strategy<Value = u128> {
    let (low, high) = (1u128 << bitlo, 2u128 << bitlo);
    let near = OVERSHOOT.min(low);
    let anywhere = prop_oneof![low..low + 64, high - 64..high, high - near..high + near, low..high];
    let low_word = prop::option::of(prop::sample::select(vec![1, 0x7fff_ffff, 0x8000_0001, 0xffff_ffff, 0x3fff_ffff]));
    (anywhere, low_word)
        .prop_map(move |(q, word)| word.filter(|_| bitlo > 32).map_or(q | 1, |word| q >> 32 << 32 | word))
}

/// Long runs of equal bits make every step double, or none.
fn exponents() -> impl Strategy<Value = u32> {
    prop_oneof![
        100_000..=u32::MAX,
        100_000..200_000u32,
        (17..=32u32, 0..256u32).prop_map(|(bits, less)| { (u32::MAX >> (32 - bits)) - less }),
        (17..32u32, 0..256u32).prop_map(|(bits, more)| (1 << bits) + more)
    ]
}

fn check(info: &DeviceInfo, config: KernelConfig, arithmetic: Arithmetic, levels: &[u32]) {
    let context = Context::new(info, None).unwrap();
    let program = config.arithmetic_source(info, arithmetic).with(&[PROBE]).build(&context).unwrap();
    let (kernel, buffer) = (program.kernel("probe").unwrap(), context.allocate::<u32>(5 * BATCH).unwrap());
    let queue = context.queue().unwrap();
    let case = prop::sample::select(levels.to_vec()).prop_flat_map(|bitlo| (Just(bitlo), moduli(bitlo), exponents()));
    let batches = prop::collection::vec(case, BATCH).no_shrink();
    let outcome = TestRunner::new(seeded()).run(&batches, |cases| {
        let words = cases.iter().flat_map(|&(bitlo, q, exponent)| {
            let steps = arithmetic.steps(exponent, bitlo);
            [q as u32, (q >> 32) as u32, (q >> 64) as u32, steps.start_power, steps.doublings]
        });
        queue.write(&buffer, &Vec::from_iter(words)).unwrap();
        // SAFETY: the buffer has five words for each item, and the items are whole groups.
        unsafe { queue.enqueue(&kernel, BATCH, 32, &[buffer.arg()]) }.unwrap();
        for (&(_, q, exponent), got) in cases.iter().zip(queue.read(&buffer, 5 * BATCH).unwrap().chunks(5)) {
            prop_assert_eq!(&got[..2], [arithmetic.residue(exponent, q); 2], "2^{} modulo {}", exponent, q);
        }
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{arithmetic}: {:.200}", failure.to_string()));
}

/// Each arithmetic gets the lowest and the two highest levels that the host would give it.
fn check_edges(info: &DeviceInfo, is_fast: bool) {
    let config = KernelConfig { is_fast, ..KernelConfig::new(info, &Choices::default()).unwrap() };
    for arithmetic in Arithmetic::ALL {
        let preferred = if arithmetic == Arithmetic::FourLimbs { Arithmetic::ThreeLimbs } else { arithmetic };
        let own = Vec::from_iter((17..95).filter(|&bitlo| preferred.or_limbs_at(bitlo) == arithmetic));
        check(info, config, arithmetic, &[own[0], own[own.len() / 2], own[own.len() - 2], own[own.len() - 1]]);
    }
}

#[test]
fn powers_agree_with_a_big_integer_crate_at_the_edges_of_each_kernel() {
    check_edges(&opencl_device(), false);
}

#[test]
#[ignore = "needs a GPU"]
fn on_a_gpu_powers_agree_with_a_big_integer_crate() {
    [false, true].into_iter().for_each(|is_fast| check_edges(&gpu(), is_fast));
}
