//! Compiles some variants in the background, one after the other.

use crate::{
    compute::{
        Problem, Variant,
        tuning_store::{Attempt, Key},
    },
    opencl::Context,
    rig::DeviceContext,
    util::background,
};
use anyhow::{Result, anyhow};
use std::{collections::VecDeque, thread::JoinHandle};

/// A variant is given up once the process has ended this often while trying it. Once may be chance.
const MAX_UNFINISHED: usize = 2;

/// A call into the driver on a thread of its own. If this is dropped, the thread runs to its end.
pub struct Background<T>(Option<JoinHandle<Result<T>>>);

impl<T: Send + 'static> Background<T> {
    pub fn start(ctx: &DeviceContext, work: impl FnOnce() -> Result<T> + Send + 'static) -> Self {
        let compiling = ctx.compiling();
        let work = move || {
            let _compiling = compiling;
            work()
        };
        Self(background::compiler_thread("autotune", work).ok())
    }

    pub fn is_finished(&self) -> bool {
        self.0.as_ref().is_none_or(JoinHandle::is_finished)
    }

    pub fn join(self) -> Result<T> {
        self.0.and_then(|thread| thread.join().ok()).unwrap_or_else(|| Err(anyhow!("its thread failed")))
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

    /// Returns whether every variant is ready.
    pub fn advance(&mut self, ctx: &DeviceContext, problem: &dyn Problem, key: &Key, context: &Context) -> bool {
        if let Some((variant, compiler, _attempt)) = self.compiling.take_if(|(_, compiler, _)| compiler.is_finished()) {
            self.ready.push_back((variant, compiler.join()));
        }
        while self.compiling.is_none()
            && let Some(variant) = self.waiting.pop_front()
        {
            if Attempt::count_unfinished(key, &variant.description) >= MAX_UNFINISHED {
                self.ready.push_back((variant, Err(anyhow!("reaperd has ended twice while trying it"))));
                continue;
            }
            let attempt = Attempt::begin(key, &variant.description);
            let (sources, context) = (problem.sources(&context.device, &variant.choices), context.clone());
            let compile = move || sources?.iter().try_for_each(|source| Ok(context.precompile(source)?));
            self.compiling = Some((variant, Background::start(ctx, compile), attempt));
        }
        self.compiling.is_none()
    }
}
