mod arithmetic;
mod files;
mod kernels;
mod numbers;
mod sharing;

use super::Assignment;
use serde::{Deserialize, Deserializer};

#[derive(Deserialize)]
struct Vectors {
    factors: Vec<Factor>,
    ranges: Vec<Range>,
    windows: Vec<Window>,
}

#[derive(Deserialize)]
struct Factor {
    p: u32,
    factor: Big,
    prime: bool,
    class_4620: u32,
}

#[derive(Deserialize)]
struct Range {
    bitlo: u32,
    bithi: u32,
    #[serde(flatten)]
    window: Window,
}

#[derive(Deserialize)]
struct Window {
    p: u32,
    k_first: Big,
    k_last: Big,
    factors: Vec<Big>,
}

struct Big(u128);

impl<'de> Deserialize<'de> for Big {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(String::deserialize(deserializer)?.parse().unwrap()))
    }
}

impl Range {
    fn assignment(&self) -> Assignment {
        Assignment::new(self.window.p.into(), self.bitlo.into(), self.bithi.into()).unwrap()
    }
}

impl Window {
    fn factors(&self) -> Vec<u128> {
        self.factors.iter().map(|factor| factor.0).collect()
    }
}

fn vectors() -> Vectors {
    serde_json::from_str(include_str!("../../../../tests/data/factor-vectors.json")).unwrap()
}
