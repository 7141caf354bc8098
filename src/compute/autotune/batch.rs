//! Compiles some variants in the background, one after the other.

use super::attempt::Attempt;
use crate::{
    compute::{Problem, Variant, tuning_store::Key},
    opencl::Context,
    rig::{DeviceContext, WaitClock},
    util::background,
};
use anyhow::{Result, anyhow, ensure};
use std::{collections::VecDeque, sync::Arc, thread::JoinHandle};

/// A call into the driver on a thread of its own. If this is dropped, the thread runs to its end.
pub struct Background<T> {
    thread: Option<JoinHandle<Result<T>>>,
    clock: WaitClock,
    _compiling: Arc<()>,
}

impl<T: Send + 'static> Background<T> {
    pub fn start(ctx: &DeviceContext, work: impl FnOnce() -> Result<T> + Send + 'static) -> Self {
        let (_compiling, thread) = (ctx.compiling(), background::compiler_thread("autotune", work).ok());
        Self { thread, clock: WaitClock::start(), _compiling }
    }

    /// Fails once the call has taken longer than a build may.
    pub fn is_finished(&mut self, ctx: &DeviceContext) -> Result<bool> {
        if self.thread.as_ref().is_none_or(JoinHandle::is_finished) {
            return Ok(true);
        }
        let waited = self.clock.poll();
        ensure!(
            waited < ctx.settings().build_timeout(),
            "the driver's compiler has not answered for {} s",
            waited.as_secs()
        );
        Ok(false)
    }

    pub fn join(self) -> Result<T> {
        self.thread.and_then(|thread| thread.join().ok()).unwrap_or_else(|| Err(anyhow!("its thread failed")))
    }
}

pub struct Batch {
    waiting: VecDeque<Variant>,
    compiling: Option<(Variant, Background<()>, Attempt)>,
    /// Each variant, and whether it was compiled.
    pub ready: VecDeque<(Variant, Result<()>)>,
}

impl Batch {
    pub fn new(variants: Vec<Variant>) -> Self {
        Self { waiting: variants.into(), compiling: None, ready: VecDeque::new() }
    }

    /// Returns whether every variant is ready. Fails if the compiler hangs.
    pub fn advance(
        &mut self,
        ctx: &DeviceContext,
        problem: &dyn Problem,
        key: &Key,
        context: &Context,
    ) -> Result<bool> {
        if let Some((variant, mut compiler, attempt)) = self.compiling.take() {
            match compiler.is_finished(ctx) {
                Ok(true) => self.ready.push_back((variant, compiler.join())),
                Ok(false) => self.compiling = Some((variant, compiler, attempt)),
                Err(cause) => {
                    attempt.abandon();
                    return Err(cause.context(variant.description));
                }
            }
        }
        while self.compiling.is_none()
            && let Some(variant) = self.waiting.pop_front()
        {
            // The first variant is the one to beat, and without it a slower one could win.
            if !self.ready.is_empty() && Attempt::is_barred(key, &variant.description) {
                self.ready.push_back((variant, Err(anyhow!("reaperd has ended twice while trying it"))));
                continue;
            }
            let attempt = Attempt::begin(key, &variant.description);
            let (sources, context) = (problem.sources(&context.device, &variant.choices), context.clone());
            let compile = move || sources?.iter().try_for_each(|source| Ok(context.precompile(source)?));
            self.compiling = Some((variant, Background::start(ctx, compile), attempt));
        }
        Ok(self.compiling.is_none())
    }
}
