//! A flag for each tuning parameter of each workload.

use crate::{
    jobs,
    rig::params::{Choices, ParamValues, TuningParam},
};
use clap::{Arg, ArgMatches, Command, builder::PossibleValuesParser, value_parser};

pub struct ParamFlags(pub Choices);

fn flag(param: &TuningParam) -> Arg {
    let flag = Arg::new(param.key).long(param.key.replace('_', "-")).help(param.help);
    match &param.values {
        ParamValues::Words(words) => flag.value_name("WORD").value_parser(PossibleValuesParser::new(*words)),
        ParamValues::Numbers(range) => flag
            .value_name("N")
            .value_parser(value_parser!(u32).range(i64::from(*range.start())..=(*range.end()).into())),
    }
}

impl clap::Args for ParamFlags {
    fn augment_args(command: Command) -> Command {
        command.args(jobs::params().into_iter().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for ParamFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let choose = |choices: Choices, param: &TuningParam| match param.values {
            ParamValues::Words(_) => choices.with(param, matches.get_one::<String>(param.key).cloned()),
            ParamValues::Numbers(_) => choices.with(param, matches.get_one::<u32>(param.key).copied()),
        };
        Ok(Self(jobs::params().into_iter().fold(Choices::default(), choose)))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0 = Self::from_arg_matches(matches)?.0.or(&self.0);
        Ok(())
    }
}
