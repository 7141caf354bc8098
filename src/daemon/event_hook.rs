//! Runs the owner's program for each event that needs a person, one at a time and on a thread of its own.

use crate::{
    config::EventProgram,
    log::{self, Line},
    platform::{self, child},
    util::{background, background_writer::BackgroundWriter},
};
use anyhow::{Result, bail};
use parking_lot::Mutex;
use std::{
    env, io,
    process::{Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};
use tracing::{error, warn};

const EVENTS: [&str; 6] = ["device_hung", "device_quarantined", "pools_down", "block", "factor", "probable_prime"];
pub const TIME_LIMIT: Duration = Duration::from_secs(30);
const QUEUED_EVENTS: usize = 32;
const KILL_TIMEOUT: Duration = Duration::from_millis(300);
/// Any other variable may hold a secret, or lead to one as `CREDENTIALS_DIRECTORY` does.
const KEPT_VARIABLES: [&str; 4] = ["PATH", "HOME", "LANG", "TZ"];

enum Job {
    Check(EventProgram),
    Run(EventProgram, Line),
}

pub struct EventHook {
    program: Mutex<Option<EventProgram>>,
    jobs: BackgroundWriter<Job>,
    is_closing: Arc<AtomicBool>,
}

impl EventHook {
    pub fn start() -> io::Result<Arc<Self>> {
        let is_closing = Arc::<AtomicBool>::default();
        let for_thread = is_closing.clone();
        let work = move |jobs: &[Job], refused| {
            if refused > 0 {
                warn!("on_event has missed {refused} events, because they came faster than its program ends");
            }
            jobs.iter().for_each(|job| job.execute(&for_thread));
        };
        let jobs = BackgroundWriter::start("on-event", QUEUED_EVENTS, work)?;
        let hook = Arc::new(Self { program: Mutex::default(), jobs, is_closing });
        let listener = hook.clone();
        log::listen(move |line| listener.offer(line));
        Ok(hook)
    }

    /// A program that cannot be run is named now, and not only at the first event.
    pub fn configure(&self, program: Option<EventProgram>) {
        program.clone().into_iter().for_each(|program| self.jobs.push(Job::Check(program)));
        *self.program.lock() = program;
    }

    fn offer(&self, line: &Line) {
        if let Some(program) =
            self.program.lock().as_ref().filter(|_| EVENTS.contains(&line.event().unwrap_or_default()))
        {
            self.jobs.push(Job::Run(program.clone(), line.clone()));
        }
    }

    pub fn is_idle(&self) -> bool {
        self.jobs.is_idle()
    }

    /// Kills the program if it is still running, since nothing would limit its time once this process is gone.
    pub async fn close(&self) {
        self.is_closing.store(true, Relaxed);
        background::wait_until(KILL_TIMEOUT, || self.is_idle()).await;
    }
}

impl Job {
    fn execute(&self, is_closing: &AtomicBool) {
        match self {
            Self::Check(program) => program.problem().into_iter().for_each(|problem| error!("on_event: {problem}")),
            Self::Run(program, line) => {
                if let Err(problem) = run(program, line, is_closing) {
                    let (path, event) = (program.path.display(), line.event().unwrap_or_default());
                    error!("on_event: {path} has failed for the event {event}: {problem:#}");
                }
            }
        }
    }
}

/// The program's output is discarded, because it may quote a token of the owner's.
fn run(program: &EventProgram, line: &Line, is_closing: &AtomicBool) -> Result<()> {
    let mut event = line.json();
    event["host"] = platform::host_name().into();
    let input = child::memory_file("event", format!("{event}\n").as_bytes())?;
    let variables = KEPT_VARIABLES.into_iter().filter_map(|name| Some((name, env::var_os(name)?)));
    let mut command = Command::new(&program.path);
    command.args(&program.arguments).env_clear().envs(variables);
    command.stdin(input).stdout(Stdio::null()).stderr(Stdio::null());
    let is_closing = || is_closing.load(Relaxed);
    match (!is_closing()).then(|| child::run(&mut command, TIME_LIMIT, is_closing)).transpose()?.flatten() {
        Some(status) if status.success() => Ok(()),
        Some(status) => bail!("it ended with {status}"),
        None if is_closing() => bail!("reaperd is stopping, and cannot wait for it"),
        None => bail!("it was killed after {} s", TIME_LIMIT.as_secs()),
    }
}
