//! A few numbers on a device, and products of them. Nothing here is checked.

use super::{Tuning, config::Shape, feed::Feed, fp64_device, kernels, kernels::Kernels};
use crate::{
    mersenne::arith::{fft::lengths, residue::Residue},
    opencl,
    opencl::{Call, Context, DeviceInfo},
    platform::storage,
    rig::Guard,
    util::text,
};
use anyhow::{Context as _, Result, ensure};
use std::{iter, slice};

/// One of the numbers.
pub type Slot = usize;

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub exponent: u32,
    pub length: usize,
    pub slots: usize,
    pub tuning: Tuning,
    /// Only for finding the limits of the lengths, since it costs time.
    pub measures_rounding: bool,
}

impl Plan {
    /// The checks and the self-test need this many.
    const MIN_SLOTS: usize = 3;

    pub fn new(exponent: u32, min_length: usize, slots: usize, tuning: Tuning) -> Result<Self> {
        let length = lengths::for_exponent(exponent, min_length)
            .with_context(|| format!("no transform of {min_length} words or more takes the exponent {exponent}"))?;
        Ok(Self { exponent, length, slots: slots.max(Self::MIN_SLOTS), tuning, measures_rounding: false })
    }

    pub fn shape(&self, info: &DeviceInfo) -> Result<Shape> {
        Shape::new(info, &self.tuning, self.length)
    }
}

#[derive(Clone, Copy)]
enum Step {
    Square,
    /// By the number that was held last.
    Multiply,
}

pub struct Multiplier {
    /// It comes first, so that the queue runs empty before the kernels and their buffers go.
    pub(super) feed: Feed,
    kernels: Kernels,
    pub shape: Shape,
    pub exponent: u32,
}

impl Multiplier {
    pub(super) fn untested(guard: &Guard, plan: &Plan) -> Result<Self> {
        let (info, exponent) = (fp64_device(guard)?, plan.exponent);
        let shape = plan.shape(info)?;
        let (largest, all) = kernels::appetite(&shape, plan.slots);
        ensure!(
            all <= info.usable_memory() && largest <= info.max_allocation,
            "M{exponent} needs {} of the device's memory, with {} in one piece, and it offers {} and {}",
            text::bytes(all),
            text::bytes(largest),
            text::bytes(info.usable_memory()),
            text::bytes(info.max_allocation)
        );
        let build = || -> Result<Self> {
            let context = Context::new(info, storage::cache_folder())?;
            let sources = kernels::sources(info, &shape, plan.measures_rounding);
            let kernels = Kernels::new(&context, &shape, exponent, plan.slots, &sources)?;
            let queue = context.queue()?;
            queue.zero(&kernels.run_carries, kernels::run_carry_bytes(&shape))?;
            Ok(Self { feed: Feed::new(guard, queue), kernels, shape, exponent })
        };
        match guard.timed(guard.settings().build_timeout(), build) {
            Err(cause) if opencl::is_out_of_memory(&cause) && guard.make_room() => Self::untested(guard, plan),
            built => built,
        }
    }

    pub fn put(&mut self, guard: &Guard, slots: &[Slot], residue: &Residue) -> Result<()> {
        let words = residue.to_words(self.shape.length());
        residue.ensure_intact()?;
        self.feed.when_idle(guard, |queue| {
            slots.iter().try_for_each(|&slot| queue.write(&self.kernels.numbers[slot].words, &words))?;
            queue.finish()
        })
    }

    pub fn get(&mut self, guard: &Guard, slot: Slot) -> Result<Residue> {
        let (words, length) = (&self.kernels.numbers[slot].words, self.shape.length());
        let words = self.feed.when_idle(guard, |queue| queue.read(words, length))?;
        Ok(Residue::from_words(self.exponent, &words))
    }

    pub fn square(&mut self, guard: &Guard, slot: Slot, times: u32) -> Result<()> {
        self.run(guard, slot, iter::repeat_n(Step::Square, times as usize), slot)
    }

    pub fn multiply(&mut self, guard: &Guard, [first, second]: [Slot; 2], product: Slot) -> Result<()> {
        self.hold(guard, second)?;
        self.run(guard, first, iter::once(Step::Multiply), product)
    }

    pub fn raise(&mut self, guard: &Guard, slot: Slot, power: u64) -> Result<()> {
        let Some(top) = power.checked_ilog2() else {
            return self.put(guard, &[slot], &Residue::small(self.exponent, 1));
        };
        self.hold(guard, slot)?;
        let for_bit = |bit: u32| iter::once(Step::Square).chain((power >> bit & 1 == 1).then_some(Step::Multiply));
        self.run(guard, slot, (0..top).rev().flat_map(for_bit), slot)
    }

    fn hold(&mut self, guard: &Guard, slot: Slot) -> Result<()> {
        let Kernels { numbers, split, hold, .. } = &self.kernels;
        push(&mut self.feed, guard, iter::once(&numbers[slot].lift).chain(split).chain([hold]))
    }

    /// Between two steps the number stays transformed, and its words exist only in registers.
    fn run(&mut self, guard: &Guard, from: Slot, steps: impl Iterator<Item = Step>, to: Slot) -> Result<()> {
        let Kernels { numbers, split, square, multiply, join, carry, .. } = &self.kernels;
        let mut steps = steps.peekable();
        if steps.peek().is_none() {
            return Ok(());
        }
        let calls = steps.enumerate().flat_map(|(index, step)| {
            let start = if index == 0 { slice::from_ref(&numbers[from].lift) } else { carry };
            let rows = match step {
                Step::Square => square,
                Step::Multiply => multiply,
            };
            start.iter().chain(split).chain([rows]).chain(join)
        });
        push(&mut self.feed, guard, calls.chain(&numbers[to].land))
    }

    /// The largest rounding error since the last call, in a plan that measures it.
    #[cfg(test)]
    pub fn take_rounding_error(&mut self, guard: &Guard) -> Result<f32> {
        let (buffer, place) = (&self.kernels.run_carries, 8 * self.shape.runs() * self.shape.height());
        self.feed.when_idle(guard, |queue| {
            let bytes = queue.read_range(buffer, place..place + 4)?;
            queue.write_at(buffer, place, &[0; 4])?;
            queue.finish().map(|()| bytemuck::pod_read_unaligned(&bytes))
        })
    }
}

fn push<'a>(feed: &mut Feed, guard: &Guard, calls: impl Iterator<Item = &'a Call>) -> Result<()> {
    let mut calls = calls.peekable();
    while let Some(call) = calls.next() {
        // SAFETY: the calls and their buffers come from one shape and live together. No index depends on data.
        unsafe { feed.push(guard, call, calls.peek().is_none()) }?;
    }
    Ok(())
}
