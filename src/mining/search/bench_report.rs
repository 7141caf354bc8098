//! What `bench` reports for a mining algorithm.

use crate::{
    compute::BenchReport,
    status::{HASHRATE_UNIT, Rate},
    util::text,
};
use serde::Serialize;
use serde_json::json;

#[derive(Serialize)]
pub struct Report {
    pub variant: String,
    #[serde(flatten)]
    pub timing: Timing,
    pub finds_verified: usize,
    pub baseline: Option<Baseline>,
    pub ceiling: Option<Ceiling>,
    /// For an algorithm with a DAG or a table.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub periods: Vec<Period>,
}

#[derive(Serialize)]
pub struct Period {
    #[serde(skip)]
    pub name: String,
    /// The period's first height.
    pub height: u32,
    pub epoch: u32,
    pub dag_bytes: u64,
    pub hashes_per_second: Rate,
    /// The wait for the period's table, if a GPU builds one for each.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table_seconds: Option<f64>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Timing {
    pub hashes_per_second: Rate,
    pub median: Rate,
    pub min: Rate,
    pub max: Rate,
    /// (max - min) / median.
    pub spread: f64,
    pub seconds: f64,
}

#[derive(Serialize)]
pub struct Baseline {
    #[serde(flatten)]
    pub timing: Timing,
    pub ratio: f64,
    pub finds_compared: usize,
    pub same_finds: bool,
}

#[derive(Serialize)]
pub struct Ceiling {
    #[serde(flatten)]
    pub operations: Operations,
    pub hashes_per_second: Rate,
    pub share: f64,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Operations {
    ReadsPerSecond(Rate),
    ProductsPerSecond(Rate),
}

impl From<Report> for BenchReport {
    fn from(report: Report) -> Self {
        let hashrate = |rate: Rate| rate.show(HASHRATE_UNIT);
        let rates = |Timing { hashes_per_second, median, spread, seconds, .. }: Timing| {
            let (rate, median, spread) = (hashrate(hashes_per_second), hashrate(median), 100.0 * spread);
            format!("{rate} over {seconds:.1} s (median {median}, spread {spread:.1}%)")
        };
        let mut lines = vec![("rate", rates(report.timing))];
        for Period { name, height, dag_bytes, hashes_per_second, table_seconds, .. } in &report.periods {
            let (rate, size) = (hashrate(*hashes_per_second), text::bytes(*dag_bytes));
            lines.push(("period", format!("{rate} from height {height}, on the {size} {name}")));
            lines.extend(table_seconds.map(|seconds| ("table", format!("built and checked in {seconds:.2} s"))));
        }
        lines.push(("checked", format!("the self-test passed, and the CPU confirmed {} finds", report.finds_verified)));
        if let Some(Baseline { timing, ratio, finds_compared, same_finds }) = report.baseline {
            let finds = if same_finds { "the same" } else { "DIFFERENT" };
            lines.push(("baseline", rates(timing)));
            lines.push(("ratio", format!("{ratio:.2} times the baseline; {finds_compared} finds compared, {finds}")));
        }
        if let Some(Ceiling { operations, hashes_per_second, share }) = report.ceiling {
            let operations = match operations {
                Operations::ReadsPerSecond(rate) => format!("{} random reads", rate.show("")),
                Operations::ProductsPerSecond(rate) => format!("{} products of 32 bits", rate.show("")),
            };
            let (rate, percent) = (hashrate(hashes_per_second), 100.0 * share);
            lines.push(("ceiling", format!("{operations} per second allow {rate}; we reach {percent:.0}%")));
        }
        let differs = report.baseline.as_ref().is_some_and(|baseline| !baseline.same_finds);
        Self {
            rate: report.timing.hashes_per_second,
            fields: json!(report),
            variant: report.variant,
            lines,
            failure: differs.then_some("the two kernels' finds differ"),
        }
    }
}
