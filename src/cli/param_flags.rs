//! A flag for each knob of each kernel.

use crate::{
    config,
    rig::params::{Choices, Knob, Values},
};
use clap::{Arg, ArgMatches, Command, builder::PossibleValuesParser, value_parser};

pub struct KnobFlags(pub Choices);

fn flag(knob: &Knob) -> Arg {
    let flag = Arg::new(knob.key).long(knob.key.replace('_', "-")).help(knob.help);
    match &knob.values {
        Values::Words(words) => flag.value_name("WORD").value_parser(PossibleValuesParser::new(*words)),
        Values::Numbers(range) => flag
            .value_name("N")
            .value_parser(value_parser!(u32).range(i64::from(*range.start())..=(*range.end()).into())),
    }
}

impl clap::Args for KnobFlags {
    fn augment_args(command: Command) -> Command {
        command.args(config::knobs().into_iter().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for KnobFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let choose = |choices: Choices, knob: &Knob| match knob.values {
            Values::Words(_) => choices.with(knob, matches.get_one::<String>(knob.key).cloned()),
            Values::Numbers(_) => choices.with(knob, matches.get_one::<u32>(knob.key).copied()),
        };
        Ok(Self(config::knobs().into_iter().fold(Choices::default(), choose)))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0 = Self::from_arg_matches(matches)?.0.or(&self.0);
        Ok(())
    }
}
