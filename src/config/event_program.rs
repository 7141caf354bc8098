//! `on_event`: the owner's program, with its arguments.

use crate::util::toml_reader::{ConfigError, Section};
use nix::unistd::{AccessFlags, access};
use std::{
    env, fmt,
    fs::File,
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

pub(super) const KEY: &str = "on_event";
/// Linux reads no more of a script's first line.
const MAX_SHEBANG_BYTES: u64 = 256;

#[derive(Clone, PartialEq)]
pub struct EventProgram {
    pub path: PathBuf,
    /// They may hold a token, so they are never shown.
    pub arguments: Vec<String>,
}

impl fmt::Debug for EventProgram {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.path.fmt(f)
    }
}

impl EventProgram {
    pub(super) fn read(section: &Section) -> Result<Option<Self>, ConfigError> {
        let Some(words) = section.texts(KEY)? else { return Ok(None) };
        let program = words.first().map_or("", |program| program.trim());
        if program.contains(char::is_whitespace) && section.text(KEY).is_ok() {
            let problem =
                "no shell reads it; write the program and its arguments as a list, such as [\"/bin/mail\", \"me\"]";
            return Err(section.error(KEY, problem));
        }
        let anchored = section.anchor(program).map_err(|problem| section.error(KEY, problem))?;
        let path = if program.contains('/') { anchored.components().collect() } else { program.into() };
        Ok(Some(Self { path, arguments: words[1..].iter().map(|&word| word.into()).collect() }))
    }

    /// Why the program could not be run now.
    pub fn problem(&self) -> Option<String> {
        let is_executable = |path: &Path| path.is_file() && access(path, AccessFlags::X_OK).is_ok();
        let Self { path, .. } = self;
        if path.components().count() == 1 {
            let folders = env::var_os("PATH").unwrap_or_default();
            let is_found = env::split_paths(&folders).any(|folder| is_executable(&folder.join(path)));
            (!is_found).then(|| format!("{} is in no folder of PATH; write its path", path.display()))
        } else if !path.is_file() {
            Some(format!("there is no file {}", path.display()))
        } else if has_windows_line_ends(path) {
            Some(format!("{} has Windows line ends, so its first line names no program; use dos2unix", path.display()))
        } else {
            (!is_executable(path)).then(|| format!("{} is not executable; use chmod +x", path.display()))
        }
    }
}

fn has_windows_line_ends(script: &Path) -> bool {
    let mut first_line = Vec::new();
    let _ = File::open(script)
        .and_then(|file| BufReader::new(file.take(MAX_SHEBANG_BYTES)).read_until(b'\n', &mut first_line));
    first_line.starts_with(b"#!") && first_line.ends_with(b"\r\n")
}
