//! Tests that need a GPU, and run only on request.

use super::{check_residues, on_device, vectors};
use crate::{
    mersenne::{
        arith::{
            ModArith,
            fft::{FftArith, FftOptions, Plan, lengths},
            residue::Residue,
        },
        primes,
        prp::{gerbicz::State, squarer::CheckedSquarer},
    },
    rig::params::Choices,
    testing::gpu,
};
use std::env;

const SINGLE_ITERATIONS: u32 = 50;
const ITERATIONS: u32 = 2000;

#[test]
#[ignore = "needs a GPU"]
fn every_vector_matches() {
    for run in vectors().prp {
        check_residues(gpu(), run.p, FftOptions::new(&gpu(), &Choices::default()), u32::MAX);
    }
}

/// Most of the time goes to the compiler, so `SHARE=3/16` takes only every sixteenth length, from the fourth.
#[test]
#[ignore = "needs a GPU"]
fn each_length_passes_the_check_at_its_largest_exponent() {
    let share = env::var("SHARE").unwrap_or("0/1".into());
    let options = FftOptions::new(&gpu(), &Choices::default());
    let (first, every) = share.split_once('/').unwrap();
    for length in lengths::all().skip(first.parse().unwrap()).step_by(every.parse().unwrap()) {
        let exponent =
            (0..=lengths::largest_exponent(length)).rfind(|&number| primes::is_prime(number.into())).unwrap();
        let (errors, mean, worst, config) = on_device(gpu(), move |ctx| {
            let (plan, residue) = (Plan::new(exponent, 0, 0, options)?, Residue::random(exponent, 1));
            let mut arith = FftArith::new(ctx, &Plan { measures_roundoff: true, ..plan })?;
            arith.put(ctx, &[0], &residue)?;
            arith.take_roundoff_error(ctx)?;
            let mut error_of =
                |iterations| arith.square(ctx, 0, iterations).and_then(|()| arith.take_roundoff_error(ctx));
            let mean =
                (0..SINGLE_ITERATIONS).map(|_| error_of(1)).sum::<anyhow::Result<f32>>()? / SINGLE_ITERATIONS as f32;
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
}
