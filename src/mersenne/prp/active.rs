//! A locked assignment, and the folder that holds all its files.

use super::{
    Assignment, Proof,
    checkpoint::{self, Checkpoint, MAX_EXTRA_BYTES, Record},
    gerbicz::State,
    proof::{default_power, highest_power},
    proof_residues, result,
};
use crate::{
    mersenne::{
        arith::residue::{Residue, byte_length},
        queue::{
            ActiveAssignment, AssignmentLock, CheckpointStore, Folder, FolderWork, ResultState, TaskShared,
            create_folder, create_writable_folder, entries_of, unless_absent,
        },
        signature::Attribution,
    },
    platform::storage,
};
use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use std::{
    fs,
    io::Read,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};
use tracing::{info, warn};

const ENDING: &str = "prp";
/// A folder gets this ending before it is deleted, because a half-deleted one would look like unfinished work.
const DONE_ENDING: &str = "prp-done";
const CHECKPOINT: &str = "checkpoint";
const OLDER: [&str; 2] = ["old", "older"];
const PROOF_FOLDER: &str = "proof";
/// In the name of the folder that keeps a probable prime's files.
const PRIME_SUFFIX: &str = "-probable-prime";

/// Holds the assignment's lock until it is dropped.
pub struct ActivePrp {
    pub assignment: Assignment,
    /// The folder with the work file.
    home: PathBuf,
    pub folder: PathBuf,
    /// The last state that passed a check.
    pub state: State,
    pub record: Record,
    _lock: AssignmentLock,
}

fn checkpoints(folder: &Path) -> CheckpointStore {
    CheckpointStore::new(folder.join(CHECKPOINT), &OLDER)
}

/// The folders that were kept for probable primes.
pub fn probable_primes_in(home: &Path) -> Vec<PathBuf> {
    let is_kept = |path: &PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().contains(PRIME_SUFFIX));
    entries_of(home).filter(|path| is_kept(path) && path.is_dir()).collect()
}

impl ActivePrp {
    /// Without a `proof_power`, a test keeps the power that it began with.
    pub fn load(home: &Path, assignment: Assignment, lock: AssignmentLock, proof_power: Option<u32>) -> Result<Self> {
        let (folder, exponent) = (home.join(Self::file_name(&assignment)), assignment.exponent);
        let max_bytes = byte_length(exponent) as u64 + MAX_EXTRA_BYTES;
        let saved = checkpoints(&folder).load(max_bytes, |bytes| checkpoint::decode(assignment, bytes))?;
        let Checkpoint { state, mut record } = match saved {
            Some(saved) if saved.record.outcome.is_some() => saved,
            Some(saved) => {
                let is_same = saved.record.start == first_checkpoint(home, assignment)?.record.start;
                ensure!(is_same, "{} was begun from another number; delete it to start anew", folder.display());
                saved
            }
            None => {
                let mut first = first_checkpoint(home, assignment)?;
                first.record.proof_power =
                    proof_residues::stored_power(&folder, exponent).unwrap_or(first.record.proof_power);
                first
            }
        };
        if let Some(power) = proof_power.filter(|_| assignment.squarings.is_none()) {
            let (before, power) = (record.kept_power(), power.min(highest_power(exponent)));
            if power < before && state.iteration > 0 && record.outcome.is_none() {
                warn!("the proof power of {assignment} is lowered from {before} to {power} for good, as asked");
            }
            record.proof_power = power;
            record.set_kept_power(before);
        }
        Ok(Self { assignment, home: home.into(), folder, state, record, _lock: lock })
    }

    /// A folder that cannot be written should show before the work, and not after it.
    fn check_writable(&self) -> Result<()> {
        if self.record.outcome.is_some() {
            return Ok(());
        }
        Folder(self.home.clone()).check_writable(Self::RESULTS_FILE)?;
        if self.record.proof_power > 0 {
            let (proofs, needed) =
                (self.home.join(PROOF_FOLDER), Proof::file_bytes(self.assignment.exponent, self.record.proof_power));
            create_writable_folder(&proofs)?;
            // On the test's own disk, a lower power makes room.
            let has_room =
                self.shares_disk_with_proofs() || storage::free_bytes(&proofs).is_ok_and(|free| free >= needed as u64);
            ensure!(has_room, "{} has no room for a proof of {needed} bytes", proofs.display());
        }
        create_writable_folder(&self.folder)
    }

    pub fn shares_disk_with_proofs(&self) -> bool {
        let disk = |folder: &Path| folder.metadata().map(|metadata| metadata.dev()).ok();
        disk(&self.home) == disk(&self.home.join(PROOF_FOLDER))
    }

    /// For an assignment that was never begun.
    pub fn remove_if_empty(&self) {
        let _ = fs::remove_dir(&self.folder);
    }

    pub fn save(&self) -> Result<()> {
        create_folder(&self.folder)?;
        checkpoints(&self.folder).save(&checkpoint::encode(self.assignment, &self.state, &self.record)?)
    }

    /// Changes the record only if the change is on disk.
    pub fn update_record(&mut self, change: impl FnOnce(&mut Record)) -> Result<()> {
        let before = self.record.clone();
        change(&mut self.record);
        self.save().inspect_err(|_| self.record = before)
    }

    pub fn is_probable_prime(&self) -> bool {
        let Assignment { exponent, squarings } = self.assignment;
        squarings.is_none() && self.state.iteration == exponent && self.state.residue == Residue::small(exponent, 9)
    }

    pub fn proof_path(&self, power: u32) -> PathBuf {
        self.home.join(PROOF_FOLDER).join(format!("{}-{power}.proof", self.assignment.exponent))
    }

    /// AutoPrimeNet uploads and deletes what appears in the proof folder, so a probable prime gets a second copy.
    pub fn write_proof(&self, proof: &Proof) -> Result<()> {
        [&self.folder, &self.home.join(PROOF_FOLDER)].into_iter().try_for_each(|folder| create_folder(folder))?;
        let kept = self.is_probable_prime().then(|| self.folder.join(PROOF_FOLDER));
        kept.into_iter().chain([self.proof_path(proof.power)]).try_for_each(|path| {
            storage::replace(&path, proof.bytes(), None).with_context(|| format!("cannot write {}", path.display()))
        })
    }

    /// Deletes the files, except for a probable prime's. Returns where those are kept.
    fn remove_files(&self) -> Result<Option<PathBuf>> {
        let (exponent, is_kept) = (self.assignment.exponent, self.is_probable_prime());
        let last_name = if is_kept {
            let suffixes = [String::new()].into_iter().chain((2..).map(|count| format!("-{count}")));
            let mut names = suffixes.map(|suffix| self.home.join(format!("M{exponent}{PRIME_SUFFIX}{suffix}")));
            names.find(|name| !name.exists()).unwrap_or_default()
        } else {
            self.folder.with_extension(DONE_ENDING)
        };
        let close = || {
            if self.assignment.squarings.is_some() {
                unless_absent(fs::remove_file(start_file(&self.home, exponent)))?;
            }
            fs::rename(&self.folder, &last_name)
        };
        close().with_context(|| format!("cannot clear away {}", self.folder.display()))?;
        storage::sync_folder_of(&last_name);
        if !is_kept {
            // If this fails, the next scan tries again.
            let _ = fs::remove_dir_all(&last_name);
        }
        Ok(is_kept.then_some(last_name))
    }
}

impl ActiveAssignment for ActivePrp {
    type Assignment = Assignment;

    const RESULTS_FILE: &str = "results.txt";

    fn file_name(Assignment { exponent, squarings }: &Assignment) -> String {
        format!("M{exponent}{}.{ENDING}", squarings.map_or(String::new(), |squarings| format!("-cert-{squarings}")))
    }

    /// Also deletes what is left of folders that were being deleted.
    fn finished_in(home: &Path) -> Vec<Assignment> {
        let entries = Vec::from_iter(entries_of(home));
        let ending_in = |ending| entries.iter().filter(move |path| path.extension().is_some_and(|own| own == ending));
        ending_in(DONE_ENDING).for_each(|folder| drop(fs::remove_dir_all(folder)));
        let if_finished = |folder: &PathBuf| {
            let (newest, mut start) = (checkpoints(folder).newest()?, Vec::new());
            fs::File::open(newest).ok()?.take(MAX_EXTRA_BYTES).read_to_end(&mut start).ok()?;
            let (head, _) = checkpoint::decode_head(&start).ok()?;
            (head.record.outcome.is_some() && folder.ends_with(Self::file_name(&head.assignment)))
                .then_some(head.assignment)
        };
        ending_in(ENDING).filter_map(if_finished).collect()
    }

    fn open(work: &FolderWork, _: bool, assignment: Assignment, lock: AssignmentLock) -> Result<Self> {
        let active = Self::load(&work.folder, assignment, lock, work.proof_power)?;
        active.check_writable().map(|()| active)
    }

    fn assignment(&self) -> Assignment {
        self.assignment
    }

    fn is_finished(&self) -> bool {
        self.record.outcome.is_some()
    }

    fn make_result(&self, attribution: Attribution) -> Result<String> {
        result::line(self.assignment, &self.state.residue, &self.record, attribution, Timestamp::now())
    }

    fn result_state(&self) -> &ResultState {
        &self.record.result
    }

    fn save_result_state(&mut self, state: ResultState) -> Result<()> {
        self.update_record(|record| record.result = state)
    }

    fn close(&self, shared: &TaskShared) -> Result<()> {
        let kept = self.remove_files()?;
        let (assignment, exponent, errors) = (self.assignment, self.assignment.exponent, self.record.errors);
        let (task, prefix) = (&shared.status.name, shared.status.log_prefix());
        let proof =
            self.record.outcome.as_ref().and_then(|outcome| Some(self.proof_path(outcome.proof.as_ref()?.power)));
        let proof = proof.map_or(String::new(), |path| format!("; its proof is {}", path.display()));
        let finding = match &kept {
            Some(_) => ": it is a probable prime",
            None if assignment.squarings.is_none() => ": it is not prime",
            None => "",
        };
        info!(event = "result", task, exponent, errors, "{prefix}{assignment} is done{finding}{proof}");
        if let Some(kept) = &kept {
            warn!("{prefix}{assignment} IS A PROBABLE PRIME, and its files are kept in {}", kept.display());
        }
        Ok(())
    }
}

/// Where AutoPrimeNet puts the number that a certification starts from.
fn start_file(home: &Path, exponent: u32) -> PathBuf {
    home.join(format!("M{exponent}.cert"))
}

fn first_checkpoint(home: &Path, Assignment { exponent, squarings }: Assignment) -> Result<Checkpoint> {
    if squarings.is_none() {
        let record = Record { proof_power: default_power(exponent), ..Record::default() };
        return Ok(Checkpoint { state: State::first(exponent), record });
    }
    let path = start_file(home, exponent);
    let read = || Residue::from_bytes(exponent, &storage::read_plain_bytes(&path, byte_length(exponent) as u64)?);
    let residue = read().with_context(|| format!("cannot start from {}", path.display()))?;
    let record = Record { start: Some(residue.checksum()), ..Record::default() };
    Ok(Checkpoint { state: State { iteration: 0, residue }, record })
}
