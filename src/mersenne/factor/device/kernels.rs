//! The kernels on one device, with their tables and buffers.

use super::{Arithmetic, KernelConfig, Plan, config::FIND_CAPACITY};
use crate::{
    compute::{FailedCheck, IN_FLIGHT},
    mersenne::factor::{
        level::{Batch, LIVE_CLASSES},
        modular,
    },
    opencl::{Arg, Buffer, Context, Event, Kernel, Queue},
};
use anyhow::{Context as _, Result, ensure};
use std::collections::HashMap;

/// The sieve adds a prime to a `k_index` in 32 bits, which must not overflow.
pub const MAX_K_COUNT: u32 = u32::MAX - (1 << 25);
/// A launch needs one offset for each prime in each class. The deepest sieve has half as many primes.
const MAX_SIEVE_OFFSETS: usize = 2 << 20;
const COUNTERS: usize = 4;
const REPORT_WORDS: usize = COUNTERS + 2 * FIND_CAPACITY;
const SIEVE_INIT_GROUP: usize = 32;

pub struct Kernels {
    // First, because dropping a queue waits for the kernels that use the rest.
    slots: Vec<Slot>,
    /// `sieve_init` and `search`, for each arithmetic that has been built.
    programs: HashMap<Arithmetic, [Kernel; 2]>,
    prime_table: Buffer<u32>,
    reciprocals: Buffer<u32>,
    context: Context,
    pub config: KernelConfig,
    pub primes: Vec<u32>,
}

/// Each launch in flight has its own queue, so the next one fills the device while the last groups of this one finish.
struct Slot {
    queue: Queue,
    event: Option<Event>,
    class_offsets: Buffer<u32>,
    sieve_offsets: Buffer<u32>,
    report: Buffer<u32>,
}

/// The results and counters of one launch.
pub struct Report {
    /// The class and `k_index` of each find, counted from the start of the batch.
    pub finds: Vec<(u32, u32)>,
    pub sieved: u32,
    pub survivors: u32,
    pub tested: u32,
}

impl Plan {
    pub fn max_classes(&self) -> u32 {
        (MAX_SIEVE_OFFSETS / self.prime_count) as u32
    }
}

impl Kernels {
    pub fn new(context: Context, config: KernelConfig) -> Result<Self> {
        let primes = modular::sieving_primes(1 << config.sieve_depth);
        let reciprocals = Vec::from_iter(primes.iter().map(|prime| u32::MAX / prime));
        let slot = |_| {
            Ok(Slot {
                queue: context.queue()?,
                event: None,
                class_offsets: context.allocate(LIVE_CLASSES as usize)?,
                sieve_offsets: context.allocate(MAX_SIEVE_OFFSETS)?,
                report: context.allocate(REPORT_WORDS)?,
            })
        };
        Ok(Self {
            slots: (0..IN_FLIGHT).map(slot).collect::<Result<_>>()?,
            programs: HashMap::new(),
            prime_table: context.upload(&primes)?,
            reciprocals: context.upload(&reciprocals)?,
            context,
            config,
            primes,
        })
    }

    pub fn build(&mut self, arithmetic: Arithmetic) -> Result<()> {
        let program = self.config.source(&self.context.device, arithmetic).build(&self.context)?;
        self.programs.insert(arithmetic, [program.kernel("sieve_init")?, program.kernel("search")?]);
        Ok(())
    }

    /// The slot's last launch must be over. Candidates whose residue is 1 or `canary` are reported.
    pub fn launch(&mut self, slot: usize, plan: &Plan, batch: &Batch, canary: u32) -> Result<()> {
        let (Slot { queue, event, class_offsets, sieve_offsets, report }, level) = (&mut self.slots[slot], &plan.level);
        let [sieve_init, search] = self.programs.get(&plan.arithmetic).context("the kernel has not been built")?;
        ensure!(
            batch.classes <= plan.max_classes()
                && batch.k_count <= MAX_K_COUNT
                && plan.prime_count <= self.primes.len(),
            "the launch is too large"
        );
        let (base, steps) = (level.base(batch.first_index), plan.arithmetic.steps(level.exponent, level.bitlo));
        let words = [
            base as u32,
            (base >> 32) as u32,
            (base >> 64) as u32,
            level.exponent,
            batch.classes,
            batch.k_count,
            plan.prime_count as u32,
            steps.start_power,
            steps.doublings,
            canary,
        ];
        queue.write(class_offsets, &level.class_offsets[batch.first_class as usize..][..batch.classes as usize])?;
        queue.zero(report, COUNTERS)?;
        let (launch, offsets, primes) = (Arg::words(&words), class_offsets.arg(), self.prime_table.arg());
        let items = (batch.classes * batch.k_count.div_ceil(self.config.segment_bits())) as usize * self.config.group;
        let search_args = [launch, offsets, primes, self.reciprocals.arg(), sieve_offsets.arg(), report.arg()];
        // SAFETY: the classes, primes and sieve offsets were just checked against their buffers, and finds are bounded.
        unsafe {
            queue.enqueue(
                sieve_init,
                plan.prime_count,
                SIEVE_INIT_GROUP,
                &[launch, offsets, primes, sieve_offsets.arg()],
            )?;
            *event = Some(queue.launch(search, items, self.config.group, &search_args)?);
        }
        Ok(())
    }

    /// Waits for the slot's launch.
    pub fn collect(&mut self, slot: usize) -> Result<Report> {
        self.slots[slot].event.take().context("no launch was started")?.wait()?;
        let words = self.slots[slot].queue.read(&self.slots[slot].report, REPORT_WORDS)?;
        ensure!(
            words[0] as usize <= FIND_CAPACITY,
            FailedCheck(format!("it reported {} finds in one launch", words[0]))
        );
        let places = words[COUNTERS..].as_chunks().0.iter().take(words[0] as usize);
        let finds = places.map(|&[class, k_index]| (class, k_index)).collect();
        Ok(Report { finds, sieved: words[1], survivors: words[2], tested: words[3] })
    }
}
