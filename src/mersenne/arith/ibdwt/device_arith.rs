//! [`ModArith`] by the kernels of a transform.

use super::{
    Arithmetic, Plan, TransformConfig,
    feed::{Feed, Launch},
    kernels::{self, Kernels},
    opencl_info,
    subtrahend::Subtrahend,
};
use crate::{
    mersenne::arith::{ModArith, Register, residue::Residue, self_test},
    opencl::Call,
    rig::DeviceContext,
};
use anyhow::{Context as _, Result};
use std::{iter, slice};

#[derive(Clone, Copy)]
enum Operation {
    Square,
    /// Also subtracts 2 to this power.
    SquareAndSubtract(u32),
    /// By the operand of the last `load_multiplier`.
    Multiply,
}

pub struct DeviceArith {
    /// Dropped first, so that the queue drains before the kernels and their buffers are freed.
    feed: Feed,
    kernels: Kernels,
    pub config: TransformConfig,
    exponent: u32,
}

impl DeviceArith {
    /// Builds the kernels, and runs the self-test once.
    pub fn new(ctx: &DeviceContext, plan: &Plan) -> Result<Self> {
        let mut arith = Self::untested(ctx, plan)?;
        if let Err(cause) = self_test::run(&mut arith, ctx) {
            let config = arith.config;
            ctx.release(arith);
            return Err(cause).with_context(|| format!("the prp self-test failed with {config}"));
        }
        // Every kernel has now had its first launch.
        arith.feed.pipeline.driver_may_compile = false;
        Ok(arith)
    }

    fn untested(ctx: &DeviceContext, plan: &Plan) -> Result<Self> {
        let (info, exponent) = (opencl_info(ctx)?, plan.exponent);
        let config = plan.config(info)?;
        ctx.build(|| {
            let context = ctx.opencl_context(info)?;
            let kernels = Kernels::new(&context, &config, exponent, plan.registers, &plan.sources(info)?)?;
            let queue = context.queue()?;
            queue.zero(&kernels.run_carries, kernels::run_carry_bytes(&config))?;
            Ok(Self { feed: Feed::new(queue), kernels, config, exponent })
        })
    }

    fn load_multiplier(&mut self, ctx: &DeviceContext, register: Register) -> Result<()> {
        let Kernels { registers, split, preload, .. } = &self.kernels;
        send(
            &mut self.feed,
            ctx,
            plain(slice::from_ref(&registers[register].forward)).chain(plain(split)).chain(plain(preload)),
        )
    }

    /// Between two operations the number stays transformed, and its words are never written to global memory.
    fn run(
        &mut self,
        ctx: &DeviceContext,
        from: Register,
        operations: impl Iterator<Item = Operation>,
        to: Register,
    ) -> Result<()> {
        let Kernels { registers, split, square, multiply, join, carry, iteration, .. } = &self.kernels;
        let mut operations = operations.peekable();
        if operations.peek().is_none() {
            return Ok(());
        }
        let with_ends = iter::from_fn(|| Some((operations.next()?, operations.peek().is_none())));
        let launches = with_ends.flat_map(|(operation, is_last)| {
            let whole = iteration.as_ref().filter(|_| matches!(operation, Operation::Square) && !is_last);
            let (rows, subtrahend) = match operation {
                Operation::Square => (square, None),
                Operation::SquareAndSubtract(bit) => (square, Some(Subtrahend::new(&self.config, self.exponent, bit))),
                Operation::Multiply => (multiply, None),
            };
            let columns = if is_last { &registers[to].inverse } else { &carry[..] };
            let carry_fused = Launch { call: &columns[0], subtrahend, can_repeat: false };
            let parts =
                plain(split).chain(plain(rows)).chain(plain(join)).chain([carry_fused]).chain(plain(&columns[1..]));
            let parts = parts.take_while(move |_| whole.is_none());
            whole.map(|call| Launch { call, subtrahend: None, can_repeat: true }).into_iter().chain(parts)
        });
        send(&mut self.feed, ctx, plain(slice::from_ref(&registers[from].forward)).chain(launches))
    }

    /// The largest error since the last call, in a plan that measures it.
    #[cfg(test)]
    pub fn take_error(&mut self, ctx: &DeviceContext) -> Result<f32> {
        let (buffer, place) = (&self.kernels.run_carries, 8 * self.config.runs() * self.config.height());
        self.feed.when_idle(ctx, |queue| {
            let bytes = queue.read_range(buffer, place..place + 4)?;
            queue.write_at(buffer, place, &[0; 4])?;
            queue.finish().map(|()| bytemuck::pod_read_unaligned(&bytes))
        })
    }
}

impl ModArith for DeviceArith {
    fn exponent(&self) -> u32 {
        self.exponent
    }

    fn length(&self) -> usize {
        self.config.length()
    }

    fn describe(&self) -> String {
        self.config.to_string()
    }

    fn put(&mut self, ctx: &DeviceContext, registers: &[Register], residue: &Residue) -> Result<()> {
        let length = self.config.length();
        let words = match self.config.arithmetic {
            Arithmetic::Doubles => residue.to_words(length, |word| (word as i32).to_le_bytes()).into_flattened(),
            Arithmetic::Integers => residue.to_words(length, i64::to_le_bytes).into_flattened(),
        };
        residue.ensure_intact()?;
        self.feed.when_idle(ctx, |queue| {
            registers.iter().try_for_each(|&register| queue.write(&self.kernels.registers[register].words, &words))?;
            queue.finish()
        })
    }

    fn get(&mut self, ctx: &DeviceContext, register: Register) -> Result<Residue> {
        let (words, arithmetic) = (&self.kernels.registers[register].words, self.config.arithmetic);
        let bytes =
            self.feed.when_idle(ctx, |queue| queue.read(words, self.config.length() * arithmetic.word_bytes()))?;
        Ok(match arithmetic {
            Arithmetic::Doubles => {
                let words = bytes.as_chunks().0.iter().map(|&word| i32::from_le_bytes(word).into());
                Residue::from_words(self.exponent, words)
            }
            Arithmetic::Integers => {
                Residue::from_words(self.exponent, bytes.as_chunks().0.iter().copied().map(i64::from_le_bytes))
            }
        })
    }

    fn finish(&mut self, ctx: &DeviceContext) -> Result<()> {
        self.feed.when_idle(ctx, |_| Ok(()))
    }

    fn square(&mut self, ctx: &DeviceContext, register: Register, times: u32) -> Result<()> {
        self.run(ctx, register, iter::repeat_n(Operation::Square, times as usize), register)
    }

    fn square_and_subtract(
        &mut self,
        ctx: &DeviceContext,
        register: Register,
        bits: &mut dyn Iterator<Item = u32>,
    ) -> Result<()> {
        let sent = self.run(ctx, register, bits.map(Operation::SquareAndSubtract), register);
        let nothing = Subtrahend::none(self.config.arithmetic);
        for carry_fused in [&self.kernels.carry[0], &self.kernels.registers[register].inverse[0]] {
            carry_fused.rebind_last(&nothing.args())?;
        }
        sent
    }

    fn multiply(&mut self, ctx: &DeviceContext, [first, second]: [Register; 2], product: Register) -> Result<()> {
        self.load_multiplier(ctx, second)?;
        self.run(ctx, first, iter::once(Operation::Multiply), product)
    }

    fn pow(&mut self, ctx: &DeviceContext, register: Register, power: u64) -> Result<()> {
        let Some(top) = power.checked_ilog2() else {
            return self.put(ctx, &[register], &Residue::small(self.exponent, 1));
        };
        self.load_multiplier(ctx, register)?;
        let for_bit =
            |bit: u32| iter::once(Operation::Square).chain((power >> bit & 1 == 1).then_some(Operation::Multiply));
        self.run(ctx, register, (0..top).rev().flat_map(for_bit), register)
    }
}

fn plain(calls: &[Call]) -> impl Iterator<Item = Launch<'_>> {
    calls.iter().map(|call| Launch { call, subtrahend: None, can_repeat: false })
}

fn send<'a>(feed: &mut Feed, ctx: &DeviceContext, launches: impl Iterator<Item = Launch<'a>>) -> Result<()> {
    // SAFETY: the calls and their buffers come from one `TransformConfig` and live together. No index depends on data.
    unsafe { feed.send(ctx, launches) }
}
