//! The CSV share log.

use super::ShareRecord;
use crate::{platform::storage, util::background_writer::BackgroundWriter};
use jiff::Timestamp;
use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

const QUEUED_ROWS: usize = 8192;
const COLUMNS: [&str; 13] = [
    "time",
    "outcome",
    "device",
    "pool",
    "algorithm",
    "job",
    "nonce",
    "hash",
    "difficulty",
    "hash_difficulty",
    "block",
    "latency_ms",
    "reason",
];

pub struct ShareLog(BackgroundWriter<ShareRecord>);

impl ShareLog {
    pub fn start(path: PathBuf) -> Option<Self> {
        BackgroundWriter::for_file("share log", path, QUEUED_ROWS, append).map(Self)
    }

    pub fn append(&self, record: ShareRecord) {
        self.0.push(record);
    }

    pub fn flush(&self) {
        self.0.flush(Duration::from_millis(300));
    }
}

fn append(path: &Path, records: &[ShareRecord]) -> io::Result<()> {
    let (file, mut rows) = (storage::open_to_append(path)?, csv::Writer::from_writer(Vec::new()));
    if file.metadata()?.len() == 0 {
        rows.write_record(COLUMNS)?;
    }
    for record in records {
        rows.write_record(row(record))?;
    }
    storage::append_lines(&file, &rows.into_inner().map_err(|error| error.into_error())?)
}

fn row(record: &ShareRecord) -> [String; 13] {
    let time = Timestamp::from_millisecond((record.time * 1e3) as i64).unwrap_or_default();
    [
        format!("{time:.3}"),
        record.outcome.name(),
        record.device.clone(),
        record.pool.clone(),
        record.algorithm.to_string(),
        escape_formula(&record.job),
        record.nonce.to_string(),
        record.hash.clone(),
        record.difficulty.0.to_string(),
        record.hash_difficulty.0.to_string(),
        record.block.to_string(),
        record.latency_ms.map_or(String::new(), |ms| format!("{ms:.1}")),
        escape_formula(record.reason.as_deref().unwrap_or_default()),
    ]
}

/// Spreadsheets run a cell that starts like a formula.
fn escape_formula(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{text}", if is_formula { "'" } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mining::{pow::Difficulty, shares::Outcome};
    use std::fs;

    #[test]
    fn rows_survive_a_cut_file_and_rotation_and_stay_text() {
        let record = ShareRecord {
            time: 1.5,
            outcome: Outcome::Rejected,
            task: "main".into(),
            device: "cpu".into(),
            pool: "http://127.0.0.1:1".into(),
            algorithm: "scrypt".into(),
            hashes: 1.0,
            job: "7".into(),
            nonce: crate::mining::shares::tally::Nonce::Short(9),
            hash: "00ff".into(),
            difficulty: Difficulty(0.5),
            hash_difficulty: Difficulty(2.0),
            block: false,
            found: None,
            latency_ms: Some(3.0),
            reason: Some("=1+1, \"ha\"".into()),
        };
        let row = "1970-01-01T00:00:01.500Z,rejected,cpu,http://127.0.0.1:1,scrypt,7,9,00ff,0.5,2,\
                   false,3.0,\"'=1+1, \"\"ha\"\"\"\n";
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("shares.csv");

        fs::write(&path, "cut sh").unwrap();
        append(&path, std::slice::from_ref(&record)).unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), format!("cut sh\n{row}"));

        fs::remove_file(&path).unwrap();
        append(&path, &[record]).unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), format!("{}\n{row}", COLUMNS.join(",")));
    }
}
