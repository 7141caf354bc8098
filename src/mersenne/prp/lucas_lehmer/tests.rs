use super::{
    iterations::{self, impossibility},
    jacobi_check::JacobiCheck,
};
use crate::{
    mersenne::{
        arith::{
            self, ModArith,
            ibdwt::{Plan, TransformOptions},
            residue::Residue,
        },
        prp::{
            gerbicz::{CheckInterval, State},
            tests::{default_options, integers, on_device, vectors},
        },
    },
    rig::DeviceContext,
    testing::opencl_device,
};

fn reach(arith: &mut dyn ModArith, ctx: &DeviceContext, mut state: State, shift: u32, end: u32) -> State {
    while state.iteration < end {
        let interval = CheckInterval { block: (end - state.iteration).min(700), blocks: 1 };
        let next = iterations::run(arith, ctx, &state, shift, interval, &mut ()).unwrap();
        assert_eq!(impossibility(&state, &next), None);
        state = next;
    }
    state
}

fn passes(state: &State) -> bool {
    JacobiCheck::start(state.clone()).unwrap().verdict().unwrap().has_passed
}

fn check_vectors(options: TransformOptions, largest: u32, largest_whole: u32) {
    for vector in vectors().ll.into_iter().filter(|vector| vector.p <= largest) {
        let (exponent, shift) = (vector.p, fastrand::Rng::with_seed(vector.p.into()).u32(1..vector.p));
        on_device(opencl_device(), move |ctx| {
            let (_, mut arith) = arith::build(ctx, &Plan::new(exponent, options)?)?;
            let early = [0, exponent - 1, shift]
                .map(|shift| reach(&mut *arith, ctx, State::first_of_lucas_lehmer(exponent), shift, 1000));
            assert!(early.iter().all(|state| state.residue.hex(64) == vector.res64_after_1000), "{exponent}");
            if exponent <= largest_whole {
                let last = reach(&mut *arith, ctx, early[0].clone(), shift, exponent - 2);
                assert_eq!((last.residue.hex(64), last.residue.is_zero()), (vector.res64, vector.status == "P"));
                assert!(passes(&last));
            }
            Ok(())
        });
    }
}

#[test]
fn doubles_reach_the_known_residues_with_any_shift() {
    check_vectors(default_options(), 11_213, 11_213);
}

#[test]
fn integers_reach_the_known_residues_with_any_shift() {
    check_vectors(integers(), 11_213, 11_213);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_both_transforms_reach_every_known_residue() {
    for options in [default_options(), integers()] {
        check_vectors(options, u32::MAX, u32::MAX);
        check_vectors(TransformOptions { is_fast: true, groups_per_unit: Some(3), ..options }, u32::MAX, 0);
    }
}

/// The count of 400 fair coins lies within three standard deviations of 200.
#[test]
fn half_of_all_errors_are_caught_and_every_other_changes_the_result() {
    const EXPONENT: u32 = 10_007;
    let caught = on_device(opencl_device(), |ctx| {
        let (_, mut arith) = arith::build(ctx, &Plan::new(EXPONENT, default_options())?)?;
        let (mut random, mut caught) = (fastrand::Rng::with_seed(3), 0);
        let late = reach(&mut *arith, ctx, State::first_of_lucas_lehmer(EXPONENT), 5, EXPONENT - 30);
        let right = reach(&mut *arith, ctx, late.clone(), 5, EXPONENT - 2);
        for _ in 0..400 {
            let mut state = reach(&mut *arith, ctx, late.clone(), 5, late.iteration + random.u32(..20));
            let mut bytes = state.residue.bytes().to_vec();
            bytes[random.usize(..1250)] ^= 1 << random.u8(..8);
            state.residue = Residue::from_bytes(EXPONENT, &bytes)?;
            let last = reach(&mut *arith, ctx, state.clone(), 5, EXPONENT - 2);
            assert_ne!(last.residue.hex(64), right.residue.hex(64));
            assert!(passes(&last) || !passes(&state), "going back to a residue that has passed must help");
            caught += u32::from(!passes(&last));
        }
        Ok(caught)
    });
    println!("{caught} of 400 errors were caught");
    assert!((170..=230).contains(&caught), "{caught}");
}

#[test]
fn zeros_from_a_device_neither_claim_a_prime_nor_hide_one() {
    let at = |iteration, residue| State { iteration, residue };
    let small = |value| Residue::small(11_213, value);
    let (dense, root) = (Residue::random(11_213, 1), small(-1).shifted(5607));
    for (before, iteration, after, is_possible) in [
        (&dense, 500, small(0), false),
        (&dense, 500, small(-2), false),
        (&dense, 11_211, small(0), false),
        (&root, 500, small(0), false),
        (&root, 11_211, dense.clone(), false),
        (&root, 11_211, small(0), true),
    ] {
        assert_eq!(impossibility(&at(iteration - 1, before.clone()), &at(iteration, after)).is_none(), is_possible);
    }
}

/// After 18 iterations for this exponent, s - 2 is a multiple of one of the number's factors.
#[test]
fn a_residue_that_is_2_passes_modulo_a_factor_but_not_modulo_the_number() {
    let modulo_factor = (0..18).fold(4, |residue: i64, _| (residue * residue - 2).rem_euclid(1_310_719));
    let state = |value| State { iteration: 18, residue: Residue::small(218_453, value) };
    assert!(passes(&state(modulo_factor + 1_310_719)) && !passes(&state(2)));
}
