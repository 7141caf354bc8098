//! The operations that a transform must offer.

use super::residue::Residue;
use crate::rig::DeviceContext;
use anyhow::Result;

/// The index of one of the numbers on the device. There are at least three.
pub type Register = usize;

/// A few numbers modulo 2^p - 1 on a device. An operation may still be running when its call returns. No result is
/// checked here.
pub trait ModArith {
    fn exponent(&self) -> u32;

    /// The length of the transform, in words.
    fn length(&self) -> usize;

    fn describe(&self) -> String;

    /// Sets each of these registers to the residue.
    fn put(&mut self, ctx: &DeviceContext, registers: &[Register], residue: &Residue) -> Result<()>;

    fn get(&mut self, ctx: &DeviceContext, register: Register) -> Result<Residue>;

    /// Waits until every operation has ended.
    fn finish(&mut self, ctx: &DeviceContext) -> Result<()>;

    fn square(&mut self, ctx: &DeviceContext, register: Register, times: u32) -> Result<()>;

    /// For each of the bits in turn, squares the number and subtracts 2 to that power.
    fn square_and_subtract(
        &mut self,
        ctx: &DeviceContext,
        register: Register,
        bits: &mut dyn Iterator<Item = u32>,
    ) -> Result<()>;

    fn multiply(&mut self, ctx: &DeviceContext, factors: [Register; 2], product: Register) -> Result<()>;

    fn pow(&mut self, ctx: &DeviceContext, register: Register, power: u64) -> Result<()>;
}
