//! A few numbers on a device, and products of them. Nothing here is checked.

use super::Tuning;
use super::config::Shape;
use super::feed::Feed;
use super::fp64_device;
use super::kernels;
use super::kernels::Kernels;
use crate::mersenne::arith::fft::lengths;
use crate::mersenne::arith::residue::Residue;
use crate::opencl;
use crate::opencl::Call;
use crate::opencl::Context;
use crate::opencl::DeviceInfo;
use crate::platform::storage;
use crate::rig::DeviceContext;
use crate::util::text;
use anyhow::Context as _;
use anyhow::Result;
use anyhow::ensure;
use std::iter;
use std::slice;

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
    pub(super) fn untested(ctx: &DeviceContext, plan: &Plan) -> Result<Self> {
        let (info, exponent) = (fp64_device(ctx)?, plan.exponent);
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
            Ok(Self { feed: Feed::new(ctx, queue), kernels, shape, exponent })
        };
        match ctx.timed(ctx.settings().build_timeout(), build) {
            Err(cause) if opencl::is_out_of_memory(&cause) && ctx.make_room() => Self::untested(ctx, plan),
            built => built,
        }
    }

    pub fn put(&mut self, ctx: &DeviceContext, slots: &[Slot], residue: &Residue) -> Result<()> {
        let words = residue.to_words(self.shape.length());
        residue.ensure_intact()?;
        self.feed.when_idle(ctx, |queue| {
            slots.iter().try_for_each(|&slot| queue.write(&self.kernels.numbers[slot].words, &words))?;
            queue.finish()
        })
    }

    pub fn get(&mut self, ctx: &DeviceContext, slot: Slot) -> Result<Residue> {
        let (words, length) = (&self.kernels.numbers[slot].words, self.shape.length());
        let words = self.feed.when_idle(ctx, |queue| queue.read(words, length))?;
        Ok(Residue::from_words(self.exponent, &words))
    }

    pub fn square(&mut self, ctx: &DeviceContext, slot: Slot, times: u32) -> Result<()> {
        self.run(ctx, slot, iter::repeat_n(Step::Square, times as usize), slot)
    }

    pub fn multiply(&mut self, ctx: &DeviceContext, [first, second]: [Slot; 2], product: Slot) -> Result<()> {
        self.hold(ctx, second)?;
        self.run(ctx, first, iter::once(Step::Multiply), product)
    }

    pub fn raise(&mut self, ctx: &DeviceContext, slot: Slot, power: u64) -> Result<()> {
        let Some(top) = power.checked_ilog2() else {
            return self.put(ctx, &[slot], &Residue::small(self.exponent, 1));
        };
        self.hold(ctx, slot)?;
        let for_bit = |bit: u32| iter::once(Step::Square).chain((power >> bit & 1 == 1).then_some(Step::Multiply));
        self.run(ctx, slot, (0..top).rev().flat_map(for_bit), slot)
    }

    fn hold(&mut self, ctx: &DeviceContext, slot: Slot) -> Result<()> {
        let Kernels { numbers, split, hold, .. } = &self.kernels;
        push(&mut self.feed, ctx, iter::once(&numbers[slot].lift).chain(split).chain([hold]))
    }

    /// Between two steps the number stays transformed, and its words exist only in registers.
    fn run(&mut self, ctx: &DeviceContext, from: Slot, steps: impl Iterator<Item = Step>, to: Slot) -> Result<()> {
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
        push(&mut self.feed, ctx, calls.chain(&numbers[to].land))
    }

    /// The largest rounding error since the last call, in a plan that measures it.
    #[cfg(test)]
    pub fn take_rounding_error(&mut self, ctx: &DeviceContext) -> Result<f32> {
        let (buffer, place) = (&self.kernels.run_carries, 8 * self.shape.runs() * self.shape.height());
        self.feed.when_idle(ctx, |queue| {
            let bytes = queue.read_range(buffer, place..place + 4)?;
            queue.write_at(buffer, place, &[0; 4])?;
            queue.finish().map(|()| bytemuck::pod_read_unaligned(&bytes))
        })
    }
}

fn push<'a>(feed: &mut Feed, ctx: &DeviceContext, calls: impl Iterator<Item = &'a Call>) -> Result<()> {
    let mut calls = calls.peekable();
    while let Some(call) = calls.next() {
        // SAFETY: the calls and their buffers come from one shape and live together. No index depends on data.
        unsafe { feed.push(ctx, call, calls.peek().is_none()) }?;
    }
    Ok(())
}
