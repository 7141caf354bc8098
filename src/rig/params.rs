//! The choices that shape a job's kernels. Each job declares its own knobs beside the two that all share, and
//! the config, the flags of `bench` and the tuning store carry them without knowing what they mean.

use crate::util::toml_reader::{ConfigError, Section};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{collections::BTreeMap, ops::RangeInclusive};

pub struct Knob {
    /// In the config and in `tuning.json`. The flag has dashes for its underscores.
    pub key: &'static str,
    pub help: &'static str,
    /// How a variant's description says it, with `{}` for the value.
    pub phrase: &'static str,
    pub values: Values,
}

pub enum Values {
    Words(&'static [&'static str]),
    Numbers(RangeInclusive<u32>),
}

pub const KERNEL: Knob = Knob {
    key: "kernel",
    help: "\"plain\" is standard OpenCL 1.2; \"fast\" adds vendor instructions and shares memory traffic",
    phrase: "{} kernel",
    values: Values::Words(&["plain", "fast"]),
};
pub const GROUP_SIZE: Knob = Knob {
    key: "work_group_size",
    help: "The number of work-items in a work-group",
    phrase: "groups of {}",
    values: Values::Numbers(1..=1024),
};

/// A value for some knobs. It may hold keys of other jobs and of later releases, which are left alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Choices(BTreeMap<String, Value>);

impl Knob {
    fn allows(&self, value: &Value) -> bool {
        match &self.values {
            Values::Words(words) => words.iter().any(|word| value == word),
            Values::Numbers(range) => range.clone().any(|number| value == number),
        }
    }
}

impl Choices {
    pub fn read(section: &Section, knobs: &[&Knob]) -> Result<Self, ConfigError> {
        knobs.iter().try_fold(Self::default(), |choices, knob| {
            let value = match &knob.values {
                Values::Words(words) => section.word(knob.key, words)?.map(Value::from),
                Values::Numbers(range) => section.integer(knob.key, range.clone())?.map(Value::from),
            };
            Ok(choices.with(knob, value))
        })
    }

    /// `None` takes the choice away.
    pub fn with(mut self, knob: &Knob, value: impl Into<Value>) -> Self {
        match value.into() {
            Value::Null => self.0.remove(knob.key),
            value => self.0.insert(knob.key.into(), value),
        };
        self
    }

    /// These, and from `others` whatever these leave open.
    pub fn or(&self, others: &Self) -> Self {
        Self(others.0.clone().into_iter().chain(self.0.clone()).collect())
    }

    pub fn only(&self, knobs: &[&Knob]) -> Self {
        knobs.iter().fold(Self::default(), |choices, knob| choices.with(knob, self.0.get(knob.key).cloned()))
    }

    pub fn keys_that_differ(&self, other: &Self) -> Vec<String> {
        self.or(other).0.into_keys().filter(|key| self.0.get(key) != other.0.get(key)).collect()
    }

    pub fn word(&self, knob: &Knob) -> Option<&str> {
        self.0.get(knob.key)?.as_str()
    }

    pub fn number(&self, knob: &Knob) -> Option<usize> {
        self.0.get(knob.key)?.as_u64().map(|number| number as usize)
    }

    /// The key of a knob whose value it does not allow.
    pub fn first_invalid(&self, knobs: &[&Knob]) -> Option<&'static str> {
        let is_invalid =
            |knob: &Knob| self.0.get(knob.key).is_some_and(|value| !value.is_null() && !knob.allows(value));
        knobs.iter().find(|knob| is_invalid(knob)).map(|knob| knob.key)
    }

    pub fn describe(&self, knobs: &[&Knob]) -> String {
        let phrase = |knob: &&Knob| {
            let value = self.0.get(knob.key)?;
            Some(knob.phrase.replace("{}", value.to_string().trim_matches('"')))
        };
        Vec::from_iter(knobs.iter().filter_map(phrase)).join(", ")
    }
}
