//! Rewrites a command line that was meant for another miner into ours, or says what to change.

use super::{
    foreign_flags::{self, Meaning},
    pool_flags::WrongUsage,
    secret_arguments::PASSWORD_FLAGS,
};
use crate::rig::DeviceSelector;
use std::{collections::HashMap, ffi::OsString};

/// The commands that take a pool on the command line.
const COMMANDS: [&str; 3] = ["run", "init", "check"];
const ON: [&str; 4] = ["on", "true", "yes", "1"];
const OFF: [&str; 4] = ["off", "false", "no", "0"];

#[derive(Default)]
pub struct Line {
    /// With the program's name first.
    pub arguments: Vec<OsString>,
    /// A sentence for each flag that was left out.
    pub notes: Vec<String>,
    /// Each flag as it was typed and as we spell it, with the word after it.
    flags: HashMap<String, String>,
}

fn is_one_of(words: &[&str], word: &str) -> bool {
    words.iter().any(|known| known.eq_ignore_ascii_case(word))
}

/// Which of the following words are a flag's values, for the flags that take several or none.
fn value_test(flag: &str) -> Option<fn(&str) -> bool> {
    match flag {
        "-d" | "--device" => Some(|word| word.split(',').all(|name| name.parse::<DeviceSelector>().is_ok())),
        "--pause-celsius" => Some(|word| word.parse::<u32>().is_ok()),
        "--tls" => Some(|word| is_one_of(&ON, word) || is_one_of(&OFF, word)),
        _ => None,
    }
}

pub fn translate(arguments: &[OsString]) -> Result<Line, WrongUsage> {
    let first = arguments.get(1).map(|first| first.to_string_lossy()).unwrap_or_default();
    if !first.starts_with('-') && !COMMANDS.contains(&&*first) {
        return Ok(Line { arguments: arguments.into(), ..Line::default() });
    }
    let (mut line, mut rest) = (Line::default(), arguments.iter().peekable());
    while let Some(argument) = rest.next() {
        let Some(word) = argument.to_str().filter(|word| word.starts_with('-') && *word != "--") else {
            line.arguments.push(argument.clone());
            line.arguments.extend((argument == "--").then_some(&mut rest).into_iter().flatten().cloned());
            continue;
        };
        let (typed, attached) = word.split_once('=').map_or((word, None), |(flag, value)| (flag, Some(value)));
        let meaning = foreign_flags::meaning_of(typed);
        let flag = if let Some(Meaning::Same(ours)) = meaning { ours } else { typed };
        let next = attached.or(rest.peek().and_then(|next| next.to_str())).unwrap_or_default();
        line.flags.extend([typed, flag].map(|name| (name.into(), next.into())));
        let mut take_value = |fits: fn(&str) -> bool| rest.next_if(|next| next.to_str().is_some_and(fits))?.to_str();
        match meaning {
            Some(Meaning::Refused(advice)) => return Err(WrongUsage(format!("there is no {typed}: {advice}"))),
            Some(Meaning::Needless(reason)) if is_one_of(&OFF, next) => {
                return Err(WrongUsage(format!("{typed} cannot be switched off, because {reason}; remove it")));
            }
            Some(needless @ (Meaning::Needless(reason) | Meaning::NeedlessWithValue(reason))) => {
                let is_switch = matches!(needless, Meaning::Needless(_));
                attached.or_else(|| {
                    take_value(if is_switch { |word| is_one_of(&ON, word) } else { |word| !word.starts_with('-') })
                });
                line.notes.push(format!("{typed} is not needed, because {reason}"));
            }
            _ => {
                let listed = value_test(flag)
                    .into_iter()
                    .flat_map(|fits| Vec::from_iter(std::iter::from_fn(|| take_value(fits))));
                let values = Vec::from_iter(attached.into_iter().chain(listed));
                line.arguments.push(if values.is_empty() {
                    flag.into()
                } else {
                    format!("{flag}={}", values.join(",")).into()
                });
                // A password may look like a flag.
                if attached.is_none() && PASSWORD_FLAGS.contains(&flag) {
                    line.arguments.extend(rest.next().cloned());
                }
            }
        }
    }
    line.refuse_other_meanings()?;
    // Only kawpowminer spells it so, and it has no flag for its algorithm.
    if line.has(&["-P"]) && !line.has(&["-a", "--algo", "--algorithm", "--coin"]) {
        line.arguments.insert(1 + usize::from(!first.starts_with('-')), "--algorithm=kawpow".into());
    }
    Ok(line)
}

impl Line {
    /// A short flag counts with its value attached, too.
    fn has(&self, flags: &[&str]) -> bool {
        let is_named =
            |typed: &String| flags.iter().any(|flag| typed == flag || (flag.len() == 2 && typed.starts_with(flag)));
        self.flags.keys().any(is_named)
    }

    /// lolMiner and GMiner use some of our letters for other things.
    fn refuse_other_meanings(&self) -> Result<(), WrongUsage> {
        let (has_pool, is_gminers) = (self.has(&["-o", "--url"]), self.has(&["-s", "--server"]));
        let value = |flag: &str| self.flags.get(flag).map(String::as_str);
        let names_the_cpu = self.arguments.iter().any(|argument| argument.to_string_lossy().contains("cpu"));
        let refusals = [
            (
                !has_pool && value("-p").is_some_and(|pool| pool.contains(':')),
                "-p is the password here; write --pool in its place",
            ),
            (
                is_gminers && matches!(value("-c"), Some("0" | "1")),
                "-c is the config file here; for no colour, set NO_COLOR=1",
            ),
            (
                has_pool && value("-c").is_some_and(|coin| !coin.contains(['.', '/'])) && self.arguments[1] != "init",
                "-c is the config file here; write --coin in its place",
            ),
            (
                is_gminers && value("-t").is_some() && !names_the_cpu,
                "-t is the CPU's threads here; write --pause-celsius in its place",
            ),
            (
                is_gminers && matches!(value("-w"), Some("0" | "1")),
                "-w is the worker's name here; remove it, since reaperd restarts itself for a hung card",
            ),
        ];
        refusals.into_iter().find(|(applies, _)| *applies).map_or(Ok(()), |(_, advice)| Err(WrongUsage(advice.into())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::seeded;
    use proptest::prelude::*;

    fn translated(line: &str) -> Result<String, String> {
        let arguments = Vec::from_iter(["reaperd"].into_iter().chain(line.split(' ')).map(OsString::from));
        let line = translate(&arguments).map_err(|refusal| refusal.0)?;
        Ok(line.arguments[1..].join(" ".as_ref()).into_string().unwrap())
    }

    #[test]
    fn values_stay_with_their_flags_and_files_and_passwords_are_left_alone() {
        for (line, ours) in [
            ("run -d 0 1,2 cpu rig.toml", "run -d=0,1,2,cpu rig.toml"),
            ("init --tls rig.toml --ssl 1 --tls=OFF", "init --tls rig.toml --tls=1 --tls=OFF"),
            ("--pool=h:1 -p --pl --pass -U -pa=b -U", "--url=h:1 -p --pl --pass -U -pa=b"),
            ("check --cuda 1 --donate-level 0 -k rig.toml", "check rig.toml"),
            ("run -P h:1 -- --pl", "run --algorithm=kawpow --url h:1 -- --pl"),
            ("-P h:1 -afiropow", "--url h:1 -afiropow"),
            ("init -c rig -o h:1", "init -c rig -o h:1"),
            ("bench -d 0 1 --pl", "bench -d 0 1 --pl"),
        ] {
            assert_eq!(translated(line), Ok(ours.into()));
        }
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn a_line_of_ours_stays_as_it_is(line in "run( (-d|--devices|--tls|--ssl=1|-P|-p|--pool|-w|--|0|1|on|é|a=b)){0,9}") {
            if let Ok(ours) = translated(&line) {
                prop_assert_eq!(translated(&ours), Ok(ours));
            }
        }
    }
}
