//! Rewrites a command line that was meant for another miner into ours, or says what to change.

use super::{
    foreign_flags::{self, Meaning},
    secret_arguments::PASSWORD_FLAGS,
};
use crate::rig::DeviceSelector;
use std::{ffi::OsString, iter};

/// The commands that take a pool on the command line.
const COMMANDS: [&str; 3] = ["run", "init", "check"];
const DEVICE_FLAGS: [&str; 2] = ["-d", "--device"];
const ON: [&str; 4] = ["on", "true", "yes", "1"];
const OFF: [&str; 4] = ["off", "false", "no", "0"];

#[derive(Default)]
pub struct Line {
    /// With the program's name first.
    pub arguments: Vec<OsString>,
    /// A sentence for each flag that was left out.
    pub notes: Vec<String>,
    /// Each flag as it was typed and as we spell it, with its values, or else the word after it.
    flags: Vec<(String, String)>,
    refusals: Vec<String>,
}

fn is_one_of(words: &[&str], word: &str) -> bool {
    words.iter().any(|known| known.eq_ignore_ascii_case(word))
}

/// lolMiner writes ALL, and SRBMiner may put ! between the numbers.
fn device_list(typed: &str) -> String {
    if typed.eq_ignore_ascii_case("all") { "gpu".into() } else { typed.replace('!', ",") }
}

/// Why the value means something to its own miner that would be lost here.
fn refuse_value(typed: &str, value: &str) -> Option<&'static str> {
    let (scheme, address) = value.split_once("://").unwrap_or(("", value));
    let has_a_path =
        address.trim_end_matches('/').contains('/') && !["stratum2", "http"].iter().any(|own| scheme.starts_with(own));
    match typed {
        "--pool" | "--wallet" if value.rsplit('@').next()?.contains([',', '!', ';']) => {
            Some("takes one value; repeat --pool and --wallet for each backup")
        }
        "-P" if value == "exit" => Some("exit is not needed, since reaperd never stops trying; remove it"),
        "-P" if has_a_path => Some("takes no worker after a slash; write -a kawpow -o HOST:PORT -u ADDRESS/WORKER"),
        _ => None,
    }
}

/// Which of the following words are a flag's values, for the flags that take several or none.
fn value_test(flag: &str) -> Option<fn(&str) -> bool> {
    match flag {
        _ if DEVICE_FLAGS.contains(&flag) => {
            Some(|word| device_list(word).split(',').all(|name| name.parse::<DeviceSelector>().is_ok()))
        }
        "--pause-celsius" => Some(|word| word.parse::<u32>().is_ok()),
        "--tls" => Some(|word| is_one_of(&ON, word) || is_one_of(&OFF, word)),
        _ => None,
    }
}

/// The error has a sentence for each flag that must change.
pub fn translate(arguments: &[OsString]) -> Result<Line, Vec<String>> {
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
        line.refusals.extend(refuse_value(typed, next).map(|advice| format!("{typed} {advice}")));
        let mut take_value = |fits: fn(&str) -> bool| rest.next_if(|next| next.to_str().is_some_and(fits))?.to_str();
        match meaning {
            Some(Meaning::Refused(advice)) => line.refusals.push(format!("there is no {typed}: {advice}")),
            Some(Meaning::Needless(reason)) if is_one_of(&OFF, next) => {
                line.refusals.push(format!("{typed} cannot be switched off, because {reason}; remove it"));
            }
            Some(needless @ (Meaning::Needless(reason) | Meaning::NeedlessWithValue(reason))) => {
                let is_switch = matches!(needless, Meaning::Needless(_));
                attached.or_else(|| {
                    take_value(if is_switch { |word| is_one_of(&ON, word) } else { |word| !word.starts_with('-') })
                });
                line.notes.push(format!("{typed} is not needed, because {reason}"));
            }
            _ => {
                let listed =
                    value_test(flag).into_iter().flat_map(|fits| Vec::from_iter(iter::from_fn(|| take_value(fits))));
                let values =
                    attached.into_iter().chain(listed).map(String::from).reduce(|all, value| format!("{all},{value}"));
                let values =
                    values.map(|values| if DEVICE_FLAGS.contains(&flag) { device_list(&values) } else { values });
                line.flags.extend([typed, flag].map(|name| (name.into(), values.as_deref().unwrap_or(next).into())));
                line.arguments.push(values.map_or(flag.into(), |values| format!("{flag}={values}").into()));
                // A password may look like a flag.
                if attached.is_none() && PASSWORD_FLAGS.contains(&flag) {
                    line.arguments.extend(rest.next().cloned());
                }
            }
        }
    }
    line.refusals.extend(line.other_meanings());
    if !line.refusals.is_empty() {
        return Err(line.refusals);
    }
    // Only kawpowminer spells it so, and it has no flag for its algorithm.
    if line.has(&["-P"]) && !line.has(&["-a", "--algo", "--algorithm", "--coin"]) {
        line.arguments.insert(1 + usize::from(!first.starts_with('-')), "--algorithm=kawpow".into());
        line.notes.push("-P without -a means kawpow; for Firo, add -a firopow".into());
    }
    Ok(line)
}

impl Line {
    /// A short flag may have its value attached.
    fn values_of<'a>(&'a self, flags: &'a [&str]) -> impl Iterator<Item = &'a str> {
        self.flags.iter().filter_map(|(typed, value)| {
            flags.iter().find_map(|flag| match typed.strip_prefix(flag)? {
                "" => Some(value.as_str()),
                attached => (flag.len() == 2).then_some(attached),
            })
        })
    }

    fn has(&self, flags: &[&str]) -> bool {
        self.values_of(flags).next().is_some()
    }

    /// lolMiner and GMiner use some of our letters for other things.
    fn other_meanings(&self) -> Vec<String> {
        let (has_pool, is_gminers) = (self.has(&["-o", "--url"]), self.has(&["-s", "--server"]));
        let has_value = |flag, fits: fn(&str) -> bool| self.values_of(&[flag]).any(fits);
        let is_gminers_switch = |flag| is_gminers && has_value(flag, |value| ["0", "1"].contains(&value));
        let names_a_pool = !has_pool && has_value("-p", |value| value.contains(':'));
        let names_a_coin =
            has_pool && self.arguments[1] != "init" && has_value("-c", |value| value.chars().all(char::is_alphabetic));
        let names_the_cpu = self.values_of(&DEVICE_FLAGS).any(|names| names.to_lowercase().contains("cpu"));
        let refusals = [
            (names_a_pool, "-p is the password here; write --pool in its place"),
            (names_a_coin, "-c is the config file here; write --coin in its place"),
            (is_gminers_switch("-c"), "-c is the config file here; for no colour, set NO_COLOR=1"),
            (
                is_gminers_switch("-w"),
                "-w is the worker's name here; remove it, since reaperd restarts itself for a hung card",
            ),
            (
                is_gminers && self.has(&["-t"]) && !names_the_cpu,
                "-t is the CPU's threads here; write --pause-celsius in its place",
            ),
        ];
        refusals.into_iter().filter(|(applies, _)| *applies).map(|(_, advice)| advice.into()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::seeded;
    use proptest::prelude::*;

    fn translated(line: &str) -> Result<String, String> {
        let arguments = Vec::from_iter(["reaperd"].into_iter().chain(line.split(' ')).map(OsString::from));
        let line = translate(&arguments).map_err(|refusals| refusals.concat())?;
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
            ("--devices ALL --gpu-id 0!1", "--device=gpu --device=0,1"),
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
