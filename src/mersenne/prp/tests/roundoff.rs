//! The round-off error at the largest exponent of a length.

use super::{default_options, on_device};
use crate::{
    mersenne::{
        arith::{
            ModArith,
            ibdwt::{DeviceArith, Plan, TransformOptions, lengths},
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

pub fn check_largest_exponent(info: DeviceInfo, options: TransformOptions, length: usize) {
    let exponent = (0..=lengths::largest_exponent(length)).rfind(|&number| primes::is_prime(number.into())).unwrap();
    let (errors, mean, worst, config) = on_device(info, move |ctx| {
        let (plan, residue) = (Plan::new(exponent, 0, 0, options)?, Residue::random(exponent, 1));
        let mut arith = DeviceArith::new(ctx, &Plan { measures_roundoff: true, ..plan })?;
        arith.put(ctx, &[0], &residue)?;
        arith.take_roundoff_error(ctx)?;
        let mut error_of = |iterations| arith.square(ctx, 0, iterations).and_then(|()| arith.take_roundoff_error(ctx));
        let mean = (0..SINGLE_ITERATIONS).map(|_| error_of(1)).sum::<anyhow::Result<f32>>()? / SINGLE_ITERATIONS as f32;
        let (worst, config) = (error_of(ITERATIONS)?, arith.config);
        drop(arith);
        let mut squarer = CheckedSquarer::new(plan, 0);
        squarer.skip_short_intervals();
        squarer.reach(ctx, State { iteration: 0, residue }, ITERATIONS, &mut ())?;
        Ok((squarer.errors, mean, worst, config))
    });
    println!("{length} {exponent} mean {mean:.3} worst {worst:.3} errors {errors}: {config}");
    assert!(config.length() == length && errors == 0 && mean < 0.3 && worst < 0.45);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_small_tiles_take_the_largest_exponent_of_a_length() {
    for length in [60 << 10, 88 << 10] {
        check_largest_exponent(
            opencl_device(),
            TransformOptions { has_small_tiles: true, ..default_options() },
            length,
        );
    }
}
