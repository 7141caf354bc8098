//! Goes on with a test that PRPLL began, once its files have passed reaperd's own checks.

use super::{
    Kind,
    gerbicz::State,
    lucas_lehmer,
    prpll::{PrpllCheckpoint, PrpllFolder},
    repair,
    run::PrpRun,
};
use crate::{
    compute::FailedCheck,
    mersenne::arith::{ModArith, Register, residue::Residue},
    rig::DeviceContext,
};
use anyhow::{Result, anyhow, ensure};
use tracing::{error, info};

const RESIDUE: Register = 0;
const POWER: Register = 1;

impl PrpRun<'_> {
    /// Takes the newest of PRPLL's checkpoints that is right, if there is one.
    pub fn take_over(&mut self, folder: &PrpllFolder) -> Result<()> {
        // What could not be linked is copied. One that cannot be read is left out, like one that is missing.
        for iteration in self.residues.missing_of(folder) {
            self.worker.check_stop()?;
            if let Ok(state) = self.residues.load_from(folder.residue_path(iteration), iteration) {
                repair::keep(self.worker, &mut self.residues, &state)?;
            }
        }
        let prefix = self.worker.log_prefix();
        for path in folder.checkpoints() {
            let adopted = match folder.read(&path) {
                Ok(PrpllCheckpoint { iteration: 0, .. }) => return Ok(()),
                Ok(checkpoint) if self.active.assignment.kind == Kind::LucasLehmer => self.adopt_residue(checkpoint)?,
                Ok(checkpoint) => self.adopt_product(&checkpoint)?,
                Err(problem) => Err(problem),
            };
            match adopted {
                Ok(()) => {
                    info!("{prefix}taking over PRPLL's checkpoint {}, which has passed its check", path.display());
                    return Ok(());
                }
                Err(problem) => error!("{prefix}{} cannot be taken over: {problem:#}", path.display()),
            }
        }
        Ok(())
    }

    /// The outer error is the device's or a stop, and the inner one is the checkpoint's.
    fn adopt_residue(&mut self, checkpoint: PrpllCheckpoint) -> Result<Result<()>> {
        let state = State { iteration: checkpoint.iteration, residue: checkpoint.number };
        if !lucas_lehmer::passes_check(self.worker, &state)? {
            return Ok(Err(anyhow!("it fails the Jacobi check")));
        }
        // The result must not claim a shift that most of the test never had.
        self.active.record.shift = Some(0);
        self.worker.retry(|| self.active.save_checked(&state))?;
        self.resume_from(state);
        Ok(Ok(()))
    }

    /// The errors are as for [`Self::adopt_residue`].
    fn adopt_product(&mut self, checkpoint: &PrpllCheckpoint) -> Result<Result<()>> {
        let fields = || anyhow::Ok((checkpoint.block()?, checkpoint.res64()?, checkpoint.errors()?));
        let (block, res64, errors) = match fields() {
            Ok(fields) => fields,
            Err(problem) => return Ok(Err(problem)),
        };
        let (ctx, product) = (self.worker.ctx, &checkpoint.number);
        let residue = residue_of(self.squarer.arith(ctx)?, ctx, product, block)?;
        // The res64 confirms only the lowest bits of what the host has read.
        let again = residue_of(self.squarer.arith(ctx)?, ctx, product, block)?;
        ensure!(residue == again, FailedCheck("it got two answers from one checkpoint of PRPLL".into()));
        if residue.hex(64) != res64 {
            return Ok(Err(anyhow!("it fails the Gerbicz check")));
        }
        self.squarer.errors = self.squarer.errors.saturating_add(errors);
        self.residues.limit_recomputing(checkpoint.iteration);
        self.active.record.are_residues_in_doubt = self.residues.last_stored() > 0;
        self.resume_from(State { iteration: checkpoint.iteration, residue });
        Ok(Ok(()))
    }
}

/// PRPLL saves only the product D of Gerbicz's check, from which the residue is 3 D^(2^block - 1). That equation is
/// the check itself, so a res64 that agrees confirms every iteration up to here.
fn residue_of(arith: &mut dyn ModArith, ctx: &DeviceContext, product: &Residue, block: u32) -> Result<Residue> {
    arith.put(ctx, &[RESIDUE], &Residue::small(product.exponent(), 3))?;
    arith.put(ctx, &[POWER], product)?;
    for _ in 0..block {
        arith.multiply(ctx, [RESIDUE, POWER], RESIDUE)?;
        arith.square(ctx, POWER, 1)?;
    }
    arith.get(ctx, RESIDUE)
}
