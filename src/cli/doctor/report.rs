//! Prints each finding as it comes, and at the end what to fix.

use crate::{cli::output::say, util::text};
use anyhow::{Result, ensure};
use nix::unistd::{Uid, User};
use serde::{Deserialize, Serialize};
use std::{env, mem};

/// A compiler's log can be far longer.
const MAX_CHARS: usize = 1000;

#[derive(Serialize, Deserialize)]
pub enum Finding {
    Heading(String),
    /// A label and its text.
    Fact(String, String),
    Fix(String),
    /// A device to run the jobs on: its id, and how the report names it.
    Device(String, String),
}

pub type Sink<'a> = &'a mut dyn FnMut(Finding) -> Result<()>;

impl Finding {
    pub fn fact(label: &str, text: impl Into<String>) -> Self {
        Self::Fact(label.into(), text.into())
    }
}

#[derive(Default)]
pub struct Report {
    fixes: Vec<String>,
    devices: Vec<(String, String)>,
    has_begun: bool,
}

impl Report {
    pub fn add(&mut self, finding: Finding) -> Result<()> {
        match finding {
            Finding::Heading(title) => {
                let gap = if mem::replace(&mut self.has_begun, true) { "\n" } else { "" };
                say!("{gap}{}", publishable(&title))?;
            }
            Finding::Fact(label, text) => say!("  {label:<12} {}", publishable(&text))?,
            Finding::Fix(text) => self.fixes.extend((!self.fixes.contains(&text)).then_some(text)),
            Finding::Device(id, title) => self.devices.push((id, title)),
        }
        Ok(())
    }

    pub fn take_devices(&mut self) -> Vec<(String, String)> {
        mem::take(&mut self.devices)
    }

    pub fn finish(mut self) -> Result<()> {
        self.add(Finding::Heading("What to fix".into()))?;
        (1..).zip(&self.fixes).try_for_each(|(number, fix)| say!("  {number}. {}", publishable(fix)))?;
        ensure!(self.fixes.is_empty(), "the report ends with what to fix");
        say!("  Nothing.")
    }
}

/// Paths would give away a user's name.
fn publishable(text: &str) -> String {
    let home = env::home_dir().filter(|home| home.parent().is_some());
    let text =
        home.map_or(text.into(), |home| text.replace(&format!("{}/", home.components().as_path().display()), "~/"));
    let own = User::from_uid(Uid::current()).ok().flatten().map(|user| user.name);
    // The service's user has the program's name.
    let users = Vec::from_iter(own.into_iter().chain(env::var("SUDO_USER")).filter(|name| name != "reaperd"));
    let mut parts = text.split('/');
    let mut masked = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (name, rest) = part.split_at(part.find([' ', ',', ':', '"', ')']).unwrap_or(part.len()));
        let is_private = masked.ends_with("/home") || users.iter().any(|user| user == name);
        masked += &format!("/{}{rest}", if is_private { "USER" } else { name });
    }
    text::printable(&masked, MAX_CHARS)
}
