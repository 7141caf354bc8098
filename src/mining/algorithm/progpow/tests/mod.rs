//! The reference code and every kernel against outside values.

mod kernels;
mod plain;
mod transitions;

use crate::{
    mining::{
        algorithm,
        pow::{Algorithm, DatasetKey, Header},
        search::{Searcher, gpu::GpuSearcher},
    },
    opencl::DeviceInfo,
    testing::{KAWPOW, default_config},
};
use hex::FromHex;
use serde::Deserialize;
use std::collections::BTreeMap;

#[derive(Deserialize)]
struct Vectors {
    sizes: Vec<SizeVector>,
    caches: Vec<CacheVector>,
    hashes: Vec<HashVector>,
}

#[derive(Deserialize)]
struct SizeVector {
    algorithm: String,
    epoch: u32,
    seed: String,
    #[serde(rename = "n")]
    cache_items: u32,
    #[serde(rename = "m")]
    half_entries: u32,
}

#[derive(Deserialize)]
struct CacheVector {
    epoch: u32,
    cache_sha256: String,
    table_sha256: String,
    dag_items: BTreeMap<u32, String>,
}

#[derive(Deserialize)]
struct HashVector {
    algorithm: String,
    height: u32,
    rows: Option<u32>,
    header_hash: String,
    nonce: String,
    mix_hash: String,
    result: String,
}

fn vectors() -> Vectors {
    serde_json::from_str(include_str!("../../../../../tests/data/progpow-vectors.json")).unwrap()
}

fn named(name: &str) -> Algorithm {
    algorithm::all().find(|algorithm| algorithm.name == name).unwrap()
}

/// A KawPow dataset whose DAG any device builds in a moment.
fn short(epoch: u32, period: u32, rows: u32) -> DatasetKey {
    DatasetKey { algorithm: KAWPOW, epoch, period, rows }
}

fn default_searcher(info: &DeviceInfo, algorithm: Algorithm) -> GpuSearcher {
    GpuSearcher::new(info, &default_config(info, algorithm)).unwrap()
}

fn hex_of(words: &[u32]) -> String {
    hex::encode(bytemuck::cast_slice(words))
}

impl HashVector {
    fn header(&self) -> Header {
        let dataset = DatasetKey::at(named(&self.algorithm), self.height).unwrap();
        let dataset = DatasetKey { rows: self.rows.unwrap_or(dataset.rows), ..dataset };
        let header = Header::of_progpow(dataset, self.height, &FromHex::from_hex(&self.header_hash).unwrap());
        header.with_whole_nonce(u64::from_str_radix(&self.nonce, 16).unwrap())
    }

    fn check(&self, searcher: &mut dyn Searcher) {
        let header = self.header();
        algorithm::tests::check_exact_hash(searcher, header, header.whole_nonce() as u32, &self.result);
    }
}
