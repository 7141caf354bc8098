//! The list of prefixes, and how many results each still lacks. It is compact, because it may hold a million.

use super::{
    parse::{Prefix, PrefixOptions},
    pattern::Pattern,
    target_set::{Form, TargetSet},
};
use crate::vanity::address::Kind;
use anyhow::{Context, Result, ensure};
use std::{cmp::Ordering, collections::BTreeMap, sync::Arc};

pub const MAX_LIST_BYTES: u64 = 64 << 20;
pub const MAX_PREFIXES: usize = 1_000_000;
/// Each is compared with each find in turn.
const MAX_WITH_WILDCARDS: usize = 256;
const MAX_RANGES: usize = 4_000_000;
/// A prefix with a better chance keeps the CPU busy with finds, and so slows a GPU down.
const EASY: f64 = 1e-6;

struct Target {
    /// In `Targets::texts`.
    start: u32,
    length: u8,
    form: Form,
    remaining: u32,
    chance: f64,
}

/// A target set, with the summed chances of the targets that it was built for, and of those that are now complete.
struct Plan {
    set: Arc<TargetSet>,
    planned: f64,
    met: f64,
}

pub struct Targets {
    options: PrefixOptions,
    texts: String,
    /// Sorted by their texts.
    list: Vec<Target>,
    /// The targets with wildcards, by index in `list`. A search by text cannot find them.
    patterns: Vec<(usize, Pattern)>,
    plans: BTreeMap<Form, Plan>,
    open: usize,
}

fn has_wildcards(text: &str) -> bool {
    text.contains(['?', '*'])
}

fn compare(options: PrefixOptions, one: &str, other: &str) -> Ordering {
    let fold = |byte: u8| if options.ignores_case { byte.to_ascii_lowercase() } else { byte };
    one.bytes().map(fold).cmp(other.bytes().map(fold))
}

impl Target {
    fn text<'a>(&self, texts: &'a str) -> &'a str {
        &texts[self.start as usize..][..self.length.into()]
    }
}

impl Targets {
    /// `list` is the name and the text of a file with one prefix on each line. Each prefix is wanted `count` times.
    pub fn new(typed: &[String], list: Option<(&str, &str)>, options: PrefixOptions, count: u32) -> Result<Self> {
        let (texts, patterns, plans) = Default::default();
        let mut targets = Self { options, texts, list: Vec::new(), patterns, plans, open: 0 };
        let (mut ranges, mut with_wildcards) = (0, 0);
        let mut add = |typed: &str| {
            with_wildcards += usize::from(has_wildcards(typed));
            ensure!(targets.list.len() < MAX_PREFIXES, "a search takes at most {MAX_PREFIXES} prefixes");
            ensure!(with_wildcards <= MAX_WITH_WILDCARDS, "at most {MAX_WITH_WILDCARDS} prefixes may have a ? or a *");
            ranges += targets.add(typed, count)?;
            ensure!(
                ranges <= MAX_RANGES,
                "the prefixes so far have too many spellings, which take over {MAX_RANGES} ranges; use fewer prefixes, \
                 fewer ? in them, or no --ignore-case"
            );
            Ok(())
        };
        typed.iter().try_for_each(|typed| add(typed.trim()))?;
        if let Some((name, text)) = list {
            for (number, line) in (1..).zip(text.lines().map(str::trim)) {
                if !line.is_empty() && !line.starts_with('#') {
                    add(line).with_context(|| format!("{name}, line {number}"))?;
                }
            }
            ensure!(!targets.list.is_empty(), "{name} holds no prefix");
        }
        targets.sort_and_index()?;
        Ok(targets)
    }

    /// Returns how many ranges the prefix takes.
    fn add(&mut self, typed: &str, remaining: u32) -> Result<usize> {
        let (prefix, mut ranges) = (Prefix::parse(typed, self.options)?, 0);
        let (form, in_ranges) = (Form::of(&prefix), prefix.ranges(&mut |_| ranges += 1));
        let chance = if form.has_patterns { prefix.pattern().chance() } else { in_ranges };
        ensure!(chance > 0.0, prefix.impossible_message(typed));
        let start = self.texts.len();
        self.texts.push_str(typed);
        if prefix.kind == Kind::Bech32 {
            self.texts[start..].make_ascii_lowercase();
        }
        self.list.push(Target { start: start as u32, length: typed.len() as u8, form, remaining, chance });
        Ok(ranges)
    }

    fn sort_and_index(&mut self) -> Result<()> {
        let order =
            |one: &Target, other: &Target| compare(self.options, one.text(&self.texts), other.text(&self.texts));
        self.list.sort_unstable_by(|one, other| order(one, other).then(one.start.cmp(&other.start)));
        self.list.dedup_by(|one, other| order(one, other).is_eq());
        self.open = self.list.len();
        for index in 0..self.list.len() {
            if has_wildcards(self.text(index)) {
                self.patterns.push((index, Prefix::parse(self.text(index), self.options)?.pattern()));
            }
        }
        let patterns = self.list.iter().filter(|target| target.form.has_patterns).count();
        ensure!(
            patterns <= MAX_WITH_WILDCARDS,
            "at most {MAX_WITH_WILDCARDS} prefixes may have a * or over 65536 spellings, and {patterns} do"
        );
        Form::all().for_each(|form| self.plan(form));
        Ok(())
    }

    fn plan(&mut self, form: Form) {
        self.plans.remove(&form);
        let own = self.list.iter().filter(|target| target.form == form && target.remaining > 0);
        let planned = own.clone().map(|target| target.chance).sum();
        if planned > 0.0 {
            let parse =
                |target: &Target| Some((Prefix::parse(target.text(&self.texts), self.options).ok()?, target.chance));
            let set = Arc::new(TargetSet::new(form, &mut own.filter_map(parse)));
            self.plans.insert(form, Plan { set, planned, met: 0.0 });
        }
    }

    /// Rebuilds a target set once half of its hits are for targets that are complete.
    pub fn rebuild_stale_sets(&mut self) {
        for form in Form::all() {
            if self.plans.get(&form).is_some_and(|plan| 2.0 * plan.met >= plan.planned) {
                self.plan(form);
            }
        }
    }

    /// For `--estimate`: leaves out what a search would find in its first moments, unless nothing else is left.
    pub fn skip_easy_targets(&mut self) {
        let least = self.list.iter().map(|target| target.chance).fold(1.0, f64::min).max(EASY);
        for index in 0..self.list.len() {
            if self.list[index].chance > least {
                self.list[index].remaining = 1;
                self.count_result(index);
            }
        }
        self.rebuild_stale_sets();
    }

    pub fn target_sets(&self) -> Vec<Arc<TargetSet>> {
        self.plans.values().map(|plan| plan.set.clone()).collect()
    }

    /// The chance that a key tried with this form's target set is a result.
    pub fn chance_in(&self, form: Form) -> f64 {
        self.plans.get(&form).map_or(0.0, |plan| plan.set.chance * (1.0 - plan.met / plan.planned).max(0.0))
    }

    /// How many keys the next result takes on average, with the target sets taking turns.
    pub fn difficulty(&self) -> f64 {
        self.plans.len() as f64 / self.plans.keys().map(|&form| self.chance_in(form)).sum::<f64>()
    }

    /// How many prefixes still lack a result.
    pub fn open(&self) -> usize {
        self.open
    }

    /// The hardest prefix that lacks a result, and how many keys it takes on average.
    pub fn hardest(&self) -> Option<(String, f64)> {
        let open = self.list.iter().filter(|target| target.remaining > 0);
        let target = open.min_by(|one, other| one.chance.total_cmp(&other.chance))?;
        Some((target.text(&self.texts).into(), 1.0 / target.chance))
    }

    pub fn text(&self, index: usize) -> &str {
        self.list[index].text(&self.texts)
    }

    /// The hardest of the prefixes that this address has and that lack a result.
    pub fn open_target_of(&self, kind: Kind, address: &str) -> Option<usize> {
        let find =
            |text| self.list.binary_search_by(|target| compare(self.options, target.text(&self.texts), text)).ok();
        let by_text = (1..=address.len()).filter_map(|length| find(&address[..length]));
        let symbols = Vec::from_iter(kind.symbols(address));
        let by_pattern = self.patterns.iter().filter(|(_, pattern)| pattern.matches(kind, &symbols));
        let open = by_text.chain(by_pattern.map(|&(index, _)| index)).filter(|&index| self.list[index].remaining > 0);
        open.min_by(|&one, &other| self.list[one].chance.total_cmp(&self.list[other].chance))
    }

    /// For a prefix that [`Self::open_target_of`] has just named.
    pub fn count_result(&mut self, index: usize) {
        let target = &mut self.list[index];
        target.remaining -= 1;
        if target.remaining == 0 {
            self.open -= 1;
            self.plans.entry(target.form).and_modify(|plan| plan.met += target.chance);
        }
    }
}
