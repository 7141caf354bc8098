//! Tests that need a GPU, and run only on request.

use super::follow;
use super::on_device;
use super::vectors;
use crate::mersenne::arith::fft::Multiplier;
use crate::mersenne::arith::fft::Plan;
use crate::mersenne::arith::fft::Tuning;
use crate::mersenne::arith::fft::lengths;
use crate::mersenne::arith::residue::Residue;
use crate::mersenne::primes;
use crate::mersenne::prp::gerbicz::State;
use crate::mersenne::prp::squarer::Tester;
use crate::rig::params::Choices;
use crate::testing::gpu;
use std::env;

const SINGLE_STEPS: u32 = 50;
const STEPS: u32 = 2000;

#[test]
#[ignore = "needs a GPU"]
fn every_vector_matches() {
    for run in vectors().prp {
        follow(gpu(), run.p, Tuning::new(&gpu(), &Choices::default()), u32::MAX);
    }
}

/// Most of the time goes to the compiler, so `SHARE=3/16` takes only every sixteenth length, from the fourth.
#[test]
#[ignore = "needs a GPU"]
fn each_length_passes_the_check_at_its_largest_exponent() {
    let share = env::var("SHARE").unwrap_or("0/1".into());
    let tuning = Tuning::new(&gpu(), &Choices::default());
    let (first, every) = share.split_once('/').unwrap();
    for length in lengths::all().skip(first.parse().unwrap()).step_by(every.parse().unwrap()) {
        let exponent =
            (0..=lengths::largest_exponent(length)).rfind(|&number| primes::is_prime(number.into())).unwrap();
        let (errors, mean, worst, shape) = on_device(gpu(), move |ctx| {
            let (plan, residue) = (Plan::new(exponent, 0, 0, tuning)?, Residue::random(exponent, 1));
            let mut meter = Multiplier::new(ctx, &Plan { measures_rounding: true, ..plan })?;
            meter.put(ctx, &[0], &residue)?;
            meter.take_rounding_error(ctx)?;
            let mut error_of = |steps| meter.square(ctx, 0, steps).and_then(|()| meter.take_rounding_error(ctx));
            let mean = (0..SINGLE_STEPS).map(|_| error_of(1)).sum::<anyhow::Result<f32>>()? / SINGLE_STEPS as f32;
            let (worst, shape) = (error_of(STEPS)?, meter.shape);
            drop(meter);
            let mut tester = Tester::new(plan, 0);
            tester.skip_short_stretches();
            tester.reach(ctx, State { step: 0, residue }, STEPS, &mut ())?;
            Ok((tester.errors, mean, worst, shape))
        });
        println!("{length} {exponent} usual {mean:.3} worst {worst:.3} errors {errors}: {shape}");
        assert!(shape.length() == length && errors == 0 && mean < 0.3 && worst < 0.45);
    }
}
