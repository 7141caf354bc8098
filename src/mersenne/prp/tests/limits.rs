//! The round-off error, or the largest coefficient, at the largest exponent of a length.

use super::{default_options, integers, on_device};
use crate::{
    mersenne::{
        arith::{
            ModArith,
            ibdwt::{Arithmetic, DeviceArith, Plan, TransformOptions, lengths},
            residue::Residue,
        },
        primes,
        prp::{gerbicz::State, squarer::CheckedSquarer},
    },
    opencl::DeviceInfo,
    testing::opencl_device,
};

const SINGLE_ITERATIONS: u32 = 50;
const ITERATIONS: u32 = 2000;

/// In either arithmetic, an iteration goes wrong when the error reaches 0.5.
pub fn check_largest_exponent(info: DeviceInfo, options: TransformOptions, length: usize) {
    let limit = lengths::largest_exponent(options.arithmetic, length);
    let exponent = (0..=limit).rfind(|&number| primes::is_prime(number.into())).unwrap();
    let (errors, mean, worst, config) = on_device(info, move |ctx| {
        // The longest lengths are there for a test that needs more room, and the FFT has none for such an exponent.
        let mut plan = Plan { exponent, ..Plan::new(10_007, options)? };
        plan.lengths[options.arithmetic] = length;
        let (mut arith, residue) =
            (DeviceArith::new(ctx, &Plan { measures_error: true, ..plan })?, Residue::random(exponent, 1));
        arith.put(ctx, &[0], &residue)?;
        arith.take_error(ctx)?;
        let mut error_of = |iterations| arith.square(ctx, 0, iterations).and_then(|()| arith.take_error(ctx));
        let mean = (0..SINGLE_ITERATIONS).map(|_| error_of(1)).sum::<anyhow::Result<f32>>()? / SINGLE_ITERATIONS as f32;
        let (worst, config) = (error_of(ITERATIONS)?, arith.config);
        drop(arith);
        let mut squarer = CheckedSquarer::new(plan, 0);
        squarer.skip_short_intervals();
        squarer.reach(ctx, State { iteration: 0, residue }, ITERATIONS, &mut ())?;
        Ok((squarer.errors, mean, worst, config))
    });
    println!("{length} {exponent} mean {mean:.3} worst {worst:.3} errors {errors}: {config}");
    // The lower bound shows that the error is measured. The shortest FFTs have the least, down to 0.08.
    let least_mean = if options.arithmetic == Arithmetic::Doubles && length < 2 << 10 { 0.05 } else { 0.1 };
    assert!(errors == 0 && (least_mean..0.31).contains(&mean) && worst < 0.45);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_small_tiles_take_the_largest_exponent_of_a_length() {
    for length in [512, 60 << 10, 88 << 10] {
        check_largest_exponent(
            opencl_device(),
            TransformOptions { has_small_tiles: true, ..default_options() },
            length,
        );
    }
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_integers_take_the_largest_exponent_of_each_kind_of_length() {
    for length in [512, 9 << 9, 12 << 10] {
        check_largest_exponent(opencl_device(), integers(), length);
    }
}
