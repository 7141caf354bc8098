//! Which pool a password belongs to, by the order of `-o`, `-u` and `-p`.

use clap::{ArgMatches, Command};

/// The positions of `-o`, `-u` and `-p` on the command line.
pub struct FlagOrder {
    urls: Vec<usize>,
    users: Vec<usize>,
    passwords: Vec<usize>,
}

pub enum Owner {
    Pool(usize),
    AllPools,
}

impl FlagOrder {
    /// The pool of the password with this index, where pools have their own logins. `None` if the order is ambiguous.
    pub fn owner_of(&self, password: usize) -> Option<Owner> {
        let count_before = |positions: &[usize], position: usize| positions.partition_point(|&other| other < position);
        let [urls, users] =
            [&self.urls, &self.users].map(|positions| count_before(positions, self.passwords[password]));
        let users_follow_their_pools = self.users.len() < self.urls.len()
            || (1..).zip(&self.users).all(|(number, &position)| count_before(&self.urls, position) == number);
        match urls {
            0 => (users == 0 && users_follow_their_pools).then_some(Owner::AllPools),
            _ => (users == urls || users_follow_their_pools).then_some(Owner::Pool(urls - 1)),
        }
    }
}

impl clap::FromArgMatches for FlagOrder {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let [urls, users, passwords] =
            ["url", "user", "password"].map(|flag| matches.indices_of(flag).into_iter().flatten().collect());
        Ok(Self { urls, users, passwords })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

/// `FlagOrder` only reads the positions of other flags, so it adds none.
impl clap::Args for FlagOrder {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}
