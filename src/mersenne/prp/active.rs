//! A locked assignment, and the folder that holds all its files.

use super::{
    Assignment, Kind, Proof, ResidueType,
    checkpoint::{self, Checkpoint, MAX_EXTRA_BYTES, Record},
    credit,
    gerbicz::State,
    proof::{default_power, highest_power},
    proof_residues,
    prpll::{self, PrpllFolder},
    result,
};
use crate::{
    mersenne::{
        arith::residue::{Residue, byte_length},
        queue::{
            ActiveAssignment, AssignmentLock, CheckpointStore, FileSet, Folder, FolderWork, ResultState, TaskShared,
            create_folder, create_writable_folder, entries_of, unless_absent,
        },
        signature::{Attribution, crc},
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
const LUCAS_LEHMER_ENDING: &str = "ll";
/// A folder gets this ending before it is deleted, because a half-deleted one would look like unfinished work.
const DONE_ENDING: &str = "prp-done";
const CHECKPOINT: &str = "checkpoint";
const OLDER: [&str; 2] = ["old", "older"];
/// The last checkpoint of a Lucas-Lehmer test that has passed a check.
const CHECKED: &str = "checked";
const PROOF_FOLDER: &str = "proof";
/// In the name of the folder that keeps a probable prime's files.
const PRIME_SUFFIX: &str = "-probable-prime";

/// Holds the assignment's lock until it is dropped.
pub struct ActivePrp {
    pub assignment: Assignment,
    /// The folder with the work file.
    home: PathBuf,
    pub folder: PathBuf,
    /// The last state that passed a check. A Lucas-Lehmer test runs ahead of its checks.
    pub state: State,
    pub record: Record,
    _lock: AssignmentLock,
}

fn checkpoints(folder: &Path) -> CheckpointStore {
    CheckpointStore::new(folder.join(CHECKPOINT), &OLDER)
}

fn checked_copies(folder: &Path) -> CheckpointStore {
    CheckpointStore::new(folder.join(CHECKED), &OLDER[..1])
}

fn load_from(store: &CheckpointStore, assignment: &Assignment) -> Result<Option<Checkpoint>> {
    store.load(byte_length(assignment.exponent) as u64 + MAX_EXTRA_BYTES, |bytes| checkpoint::decode(assignment, bytes))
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
        let saved = match load_from(&checkpoints(&folder), &assignment)? {
            None => load_from(&checked_copies(&folder), &assignment)?,
            saved => saved,
        };
        let Checkpoint { assignment, state, mut record } = match saved {
            Some(saved) if saved.record.outcome.is_some() => saved,
            Some(saved) => {
                let first = first_checkpoint(home, assignment)?;
                let is_same = saved.record.start == first.record.start;
                ensure!(is_same, "{} was begun from another number; delete it to start anew", folder.display());
                // A test that has just ended for another residue type goes on from its stored residues.
                let is_past_its_residue = first.assignment.kind == Kind::Prp(ResidueType::Four)
                    && saved.state.iteration == exponent
                    && saved.record.type_4_residue.is_none();
                Checkpoint {
                    state: if is_past_its_residue { first.state } else { saved.state },
                    record: saved.record,
                    ..first
                }
            }
            None => {
                let mut first = first_checkpoint(home, assignment)?;
                let of_prpll = || PrpllFolder::of(home, &first.assignment).map(|folder| folder.stored_residues());
                let stored = proof_residues::stored_power(&folder, exponent)
                    .or_else(|| proof_residues::power_of(&of_prpll()?, exponent));
                first.record.proof_power = stored.unwrap_or(first.record.proof_power);
                first
            }
        };
        if let Some(power) = proof_power.filter(|_| assignment.is_prp()) {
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
    fn check_writable(&self, set: FileSet) -> Result<()> {
        if self.record.outcome.is_some() {
            return Ok(());
        }
        Folder(self.home.clone()).check_writable(set, Self::RESULTS_FILE)?;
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

    /// Where PRPLL would have begun this test, unless reaperd has.
    pub fn prpll_folder(&self) -> Option<PrpllFolder> {
        PrpllFolder::of(&self.home, &self.assignment).filter(|_| self.state.iteration == 0)
    }

    /// For an assignment that was never begun.
    pub fn remove_if_empty(&self) {
        let _ = fs::remove_dir(&self.folder);
    }

    pub fn save(&self) -> Result<()> {
        create_folder(&self.folder)?;
        checkpoints(&self.folder).save(&checkpoint::encode(&self.assignment, &self.state, &self.record)?)
    }

    pub fn save_checked(&self, state: &State) -> Result<()> {
        create_folder(&self.folder)?;
        checked_copies(&self.folder).save(&checkpoint::encode(&self.assignment, state, &self.record)?)
    }

    pub fn load_checked(&self) -> Result<Option<State>> {
        Ok(load_from(&checked_copies(&self.folder), &self.assignment)?.map(|checked| checked.state))
    }

    /// Changes the record only if the change is on disk.
    pub fn update_record(&mut self, change: impl FnOnce(&mut Record)) -> Result<()> {
        let before = self.record.clone();
        change(&mut self.record);
        self.save().inspect_err(|_| self.record = before)
    }

    /// Whether the Mersenne number itself is one, and not only a cofactor.
    pub fn is_probable_prime(&self) -> bool {
        self.state.iteration == self.assignment.last_iteration()
            && result::shows_a_prime(&self.assignment, &self.state.residue)
    }

    /// The proof of a cofactor must not replace another one that has yet to be uploaded.
    pub fn proof_path(&self, power: u32) -> PathBuf {
        let factors = self.assignment.known_factors();
        let cofactor = if factors.is_empty() { String::new() } else { format!("-{}", crc(&factors.list().join(","))) };
        self.home.join(PROOF_FOLDER).join(format!("{}-{power}{cofactor}.proof", self.assignment.exponent))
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
            if self.assignment.is_certification() {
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
    const WORKTYPES: &[&str] = &["PRP-3", "LL", "Cert"];

    fn file_name(Assignment { exponent, kind }: &Assignment) -> String {
        match kind {
            Kind::Prp(_) => format!("M{exponent}.{ENDING}"),
            Kind::LucasLehmer => format!("M{exponent}.{LUCAS_LEHMER_ENDING}"),
            Kind::Certification { squarings } => format!("M{exponent}-cert-{squarings}.{ENDING}"),
        }
    }

    fn exponent_of_checkpoint(name: &str) -> Option<u32> {
        let own = name.strip_prefix('M').and_then(|name| name.rsplit_once('.'));
        match own.filter(|(_, ending)| [ENDING, LUCAS_LEHMER_ENDING].contains(ending)) {
            Some((stem, _)) => stem.split('-').next()?.parse().ok(),
            None => prpll::exponent_of_folder(name),
        }
    }

    fn exponent(assignment: &Assignment) -> u32 {
        assignment.exponent
    }

    fn ghz_days(assignment: &Assignment) -> f64 {
        credit::ghz_days(assignment)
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
            head.record.outcome.as_ref()?;
            head.assignment().ok().filter(|assignment| folder.ends_with(Self::file_name(assignment)))
        };
        ending_in(ENDING).chain(ending_in(LUCAS_LEHMER_ENDING)).filter_map(if_finished).collect()
    }

    fn open(work: &FolderWork, set: FileSet, _: bool, assignment: Assignment, lock: AssignmentLock) -> Result<Self> {
        let active = Self::load(&work.folder, assignment, lock, work.proof_power)?;
        active.check_writable(set).map(|()| active)
    }

    fn assignment(&self) -> Assignment {
        self.assignment.clone()
    }

    fn is_finished(&self) -> bool {
        self.record.outcome.is_some()
    }

    fn make_result(&self, attribution: Attribution) -> Result<String> {
        result::line(&self.assignment, &self.state.residue, &self.record, attribution, Timestamp::now())
    }

    fn result_state(&self) -> &ResultState {
        &self.record.result
    }

    fn save_result_state(&mut self, state: ResultState) -> Result<()> {
        self.update_record(|record| record.result = state)
    }

    fn close(&self, shared: &TaskShared) -> Result<()> {
        let kept = self.remove_files()?;
        let (assignment, exponent, errors) = (&self.assignment, self.assignment.exponent, self.record.errors);
        let (task, prefix) = (&shared.status.name, shared.status.log_prefix());
        let proof =
            self.record.outcome.as_ref().and_then(|outcome| Some(self.proof_path(outcome.proof.as_ref()?.power)));
        let proof = proof.map_or(String::new(), |path| format!("; its proof is {}", path.display()));
        let is_cofactor_prp = self.record.outcome.as_ref().is_some_and(|outcome| outcome.is_cofactor_prp == Some(true));
        let finding = match kept.is_some() || is_cofactor_prp {
            _ if assignment.is_certification() => "",
            true if assignment.kind == Kind::LucasLehmer => ": it is prime, which a second test must confirm",
            true => ": it is a probable prime",
            false => ": it is not prime",
        };
        info!(event = "result", task, exponent, errors, "{prefix}{assignment} is done{finding}{proof}");
        shared.note(|assignments| assignments.ghz_days += credit::ghz_days(assignment));
        if let Some(kept) = &kept {
            warn!("{prefix}M{exponent} IS A PROBABLE PRIME, and its files are kept in {}", kept.display());
        }
        Ok(())
    }
}

/// Where AutoPrimeNet puts the number that a certification starts from.
fn start_file(home: &Path, exponent: u32) -> PathBuf {
    home.join(format!("M{exponent}.cert"))
}

fn first_checkpoint(home: &Path, assignment: Assignment) -> Result<Checkpoint> {
    let exponent = assignment.exponent;
    if assignment.is_prp() {
        let record = Record { proof_power: default_power(exponent), ..Record::default() };
        return Ok(Checkpoint { assignment, state: State::first(exponent), record });
    } else if assignment.kind == Kind::LucasLehmer {
        // PRPLL always uses 0, and two tests with the same shift do not confirm each other.
        let record = Record { shift: Some(fastrand::u32(1..exponent)), ..Record::default() };
        return Ok(Checkpoint { assignment, state: State::first_of_lucas_lehmer(exponent), record });
    }
    let path = start_file(home, exponent);
    let read = || Residue::from_bytes(exponent, &storage::read_plain_bytes(&path, byte_length(exponent) as u64)?);
    let residue =
        read().with_context(|| format!("cannot start from {}, which AutoPrimeNet downloads", path.display()))?;
    let record = Record { start: Some(residue.checksum()), ..Record::default() };
    Ok(Checkpoint { assignment, state: State { iteration: 0, residue }, record })
}
