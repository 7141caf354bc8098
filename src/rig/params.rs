//! Tuning parameters of kernels. Each workload declares its own beside the shared ones. The config, the flags of
//! `bench` and the tuning store pass their values on without interpreting them.

use crate::{
    opencl::DeviceInfo,
    util::toml_reader::{ConfigError, Section},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{collections::BTreeMap, ops::RangeInclusive};

pub struct TuningParam {
    /// In the config and in `tuning.json`. The flag has dashes for its underscores.
    pub key: &'static str,
    pub help: &'static str,
    /// How a variant's description says it, with `{}` for the value.
    pub phrase: &'static str,
    pub values: ParamValues,
}

pub enum ParamValues {
    Words(&'static [&'static str]),
    Numbers(RangeInclusive<u32>),
}

pub const KERNEL: TuningParam = TuningParam {
    key: "kernel",
    help: "\"plain\" is standard OpenCL 1.2; \"fast\" adds vendor instructions and shares memory traffic",
    phrase: "{} kernel",
    values: ParamValues::Words(&["plain", "fast"]),
};
pub const GROUP_SIZE: TuningParam = TuningParam {
    key: "work_group_size",
    help: "The number of work-items in a work-group",
    phrase: "groups of {}",
    values: ParamValues::Numbers(1..=1024),
};

/// It has no phrase, because it only decides which of the other values fit.
pub const LOCAL_KIB: TuningParam = TuningParam {
    key: "local_kib",
    help: "A work-group may use this many KiB of local memory, whatever the driver reports",
    phrase: "",
    values: ParamValues::Numbers(16..=1024),
};

/// Values for some parameters. Keys of other workloads and of later releases are kept as they are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Choices(BTreeMap<String, Value>);

/// Each workload's name and parameters.
pub type WorkloadParams = [(&'static str, Vec<&'static TuningParam>)];

impl TuningParam {
    fn allows(&self, value: &Value) -> bool {
        match &self.values {
            ParamValues::Words(words) => words.iter().any(|word| value == word),
            ParamValues::Numbers(range) => range.clone().any(|number| value == number),
        }
    }
}

impl Choices {
    /// These choices, with a config section's on top. A choice in a subsection such as `[gpu.scrypt]` is stored under
    /// `workload.key`. A choice for all workloads replaces any inherited choice for a single one.
    pub fn overlaid(&self, section: &Section, workloads: &WorkloadParams) -> Result<Self, ConfigError> {
        let mut choices = self.0.clone();
        for (workload, params) in workloads {
            for (key, value) in Self::read(section, params)?.0 {
                choices.remove(&format!("{workload}.{key}"));
                choices.insert(key, value);
            }
            let own = Self::read(&section.section(workload)?, params)?.0;
            choices.extend(own.into_iter().map(|(key, value)| (format!("{workload}.{key}"), value)));
        }
        Ok(Self(choices))
    }

    /// The choices of a config that apply to one workload.
    pub fn for_workload(&self, workload: &str, params: &[&TuningParam]) -> Self {
        let own =
            |param: &TuningParam| self.0.get(&format!("{workload}.{}", param.key)).or(self.0.get(param.key)).cloned();
        params.iter().fold(Self::default(), |choices, param| choices.with(param, own(param)))
    }

    fn read(section: &Section, params: &[&TuningParam]) -> Result<Self, ConfigError> {
        params.iter().try_fold(Self::default(), |choices, param| {
            let value = match &param.values {
                ParamValues::Words(words) => section.word(param.key, words)?.map(Value::from),
                ParamValues::Numbers(range) => section.integer(param.key, range.clone())?.map(Value::from),
            };
            Ok(choices.with(param, value))
        })
    }

    /// Sets a choice, or removes it if `value` is `None`.
    pub fn with(mut self, param: &TuningParam, value: impl Into<Value>) -> Self {
        match value.into() {
            Value::Null => self.0.remove(param.key),
            value => self.0.insert(param.key.into(), value),
        };
        self
    }

    pub fn with_kernel(self, is_fast: bool) -> Self {
        self.with(&KERNEL, if is_fast { "fast" } else { "plain" })
    }

    /// These choices, with those of `others` for the keys that are unset.
    pub fn or(&self, others: &Self) -> Self {
        Self(others.0.clone().into_iter().chain(self.0.clone()).collect())
    }

    pub fn only(&self, params: &[&TuningParam]) -> Self {
        params.iter().fold(Self::default(), |choices, param| choices.with(param, self.0.get(param.key).cloned()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn keys_that_differ(&self, other: &Self) -> Vec<String> {
        self.or(other).0.into_keys().filter(|key| self.0.get(key) != other.0.get(key)).collect()
    }

    /// These choices, with the number of one of them multiplied by `halves / 2`.
    pub fn scaled(&self, param: &TuningParam, halves: usize) -> Self {
        self.clone().with(param, self.number(param).map(|number| number * halves / 2))
    }

    pub fn word(&self, param: &TuningParam) -> Option<&str> {
        self.0.get(param.key)?.as_str()
    }

    pub fn is_fast_or(&self, default: bool) -> bool {
        self.word(&KERNEL).map_or(default, |kernel| kernel == "fast")
    }

    pub fn number(&self, param: &TuningParam) -> Option<usize> {
        self.0.get(param.key)?.as_u64().map(|number| number as usize)
    }

    /// The bytes of local memory that a work-group may use.
    pub fn local_memory(&self, info: &DeviceInfo) -> usize {
        self.number(&LOCAL_KIB).map_or(info.local_memory, |kib| kib << 10)
    }

    /// The key of the first parameter whose value is not allowed.
    pub fn first_invalid(&self, params: &[&TuningParam]) -> Option<&'static str> {
        let is_invalid =
            |param: &TuningParam| self.0.get(param.key).is_some_and(|value| !value.is_null() && !param.allows(value));
        params.iter().find(|param| is_invalid(param)).map(|param| param.key)
    }

    pub fn describe(&self, params: &[&TuningParam]) -> String {
        let phrase = |param: &&TuningParam| {
            let value = self.0.get(param.key).filter(|_| !param.phrase.is_empty())?;
            Some(param.phrase.replace("{}", value.to_string().trim_matches('"')))
        };
        Vec::from_iter(params.iter().filter_map(phrase)).join(", ")
    }
}
