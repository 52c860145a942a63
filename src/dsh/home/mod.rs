//! A user's own DSH home, read for a rehearsal. Nothing here writes to it, or runs anything that is in it.

mod copy;
mod credentials;
mod data;
mod packages;
mod patch;
mod profile;
#[cfg(test)]
mod tests;
mod version;

use std::fs;
use std::path::{Path, PathBuf};

pub use self::credentials::Credentials;
pub use self::data::Data;
pub use self::packages::{Dependency, UserPackage};
pub use self::patch::{PATCH_FILE, PatchEntry};
pub use self::profile::{EXEMPTIONS_FILE, Profile};
use super::{Habit, WEB_PROFILE};
use crate::support::diagnostic::Diagnostic;
use crate::support::files::{absolute, typed_path};
use crate::support::process::Env;
use crate::support::text::decode;

const PROFILES: &str = "profiles";
const MODULES: &str = "node_modules";
const MAX_SETTINGS_BYTES: u64 = 4 << 20;

#[derive(Clone)]
pub struct Home {
    /// Absolute.
    pub folder: PathBuf,
    /// It is not where `dsh` would look by itself, so a command needs `DSH_HOME`.
    pub is_elsewhere: bool,
    /// The user's `dsh` finds it through `DSH_HOME`.
    has_variable: bool,
}

impl Home {
    /// By default it is where DSH looks: in `DSH_HOME`, or else `~/.dsh`.
    pub fn locate(named: Option<&Path>, env: &Env) -> Result<Self, Diagnostic> {
        let variable = env.get("DSH_HOME").filter(|text| !text.trim().is_empty());
        let place = |text: &str| absolute(&typed_path(text, Path::new("")));
        let usual = place(variable.map_or("~/.dsh", String::as_str))?;
        let folder = named.map_or(Ok(usual.clone()), |path| path.to_str().map_or_else(|| absolute(path), place))?;
        let is_elsewhere = folder != usual;
        Ok(Self { folder, is_elsewhere, has_variable: is_elsewhere || variable.is_some() })
    }

    /// With no name, it is the only one, or else `web`.
    pub fn read_profile(&self, name: Option<&str>, env: &Env) -> Result<Profile, Diagnostic> {
        let (names, home) = (self.profiles(), self.folder.display());
        let name = match (name, names.as_slice()) {
            (Some(name), _) => name,
            (None, [only]) => only,
            (None, _) if names.iter().any(|name| name == WEB_PROFILE) => WEB_PROFILE,
            (None, []) => return Err(self.refuse(format!("there is no profile in {home}"))),
            (None, _) => return Err(self.refuse(format!("there are several profiles in {home}"))),
        };
        if !names.iter().any(|known| known == name) {
            return Err(self.refuse(format!("there is no profile {name} in {home}")));
        }
        Profile::read(self, name, env).map_err(|problem| self.with_profiles(problem))
    }

    /// Ends the fix with the profiles that exist.
    pub fn with_profiles(&self, problem: Diagnostic) -> Diagnostic {
        let fix = format!("{}\nthe profiles in this home: {}", problem.fix, self.profiles().join(", "));
        problem.with_fix(fix)
    }

    /// Those that this user has. A fault that needs another would not be theirs.
    pub fn habits(&self) -> Vec<Habit> {
        let path = self.folder.to_string_lossy();
        let habits = [
            (Habit::NoVariable, !self.has_variable),
            (Habit::SpaceInHome, path.contains(' ')),
            (Habit::ChineseInHome, !path.is_ascii()),
        ];
        habits.into_iter().filter_map(|(habit, holds)| holds.then_some(habit)).collect()
    }

    fn profiles(&self) -> Vec<String> {
        let entries = fs::read_dir(self.folder.join(PROFILES)).into_iter().flatten().flatten();
        let names = entries.filter(|it| it.path().is_dir()).filter_map(|it| it.file_name().into_string().ok());
        let mut names: Vec<_> = names.filter(|name| name != MODULES && !name.starts_with('.')).collect();
        names.sort();
        names
    }

    fn refuse(&self, cause: String) -> Diagnostic {
        if !self.profiles().is_empty() {
            return self.with_profiles(Diagnostic::input(cause, "name one with --profile"));
        }
        Diagnostic::input(cause, "give --home the folder that holds `profiles`, which is usually ~/.dsh")
    }
}

/// The text of a file that DSH reads as UTF-8, and whether it starts with a byte order mark. `None` if it is absent.
fn read_settings(path: &Path) -> Result<Option<(String, bool)>, Diagnostic> {
    let refuse = |cause: &str, fix: &str| Err(Diagnostic::input(format!("{} {cause}", path.display()), fix));
    let metadata = match fs::metadata(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        found => found.map_err(|error| Diagnostic::unreadable(path, error))?,
    };
    if !metadata.is_file() || metadata.len() > MAX_SETTINGS_BYTES {
        return refuse("is not a regular file of at most 4 MiB", "restore it from a backup");
    }
    let bytes = crate::support::files::read(path)?;
    match encoding_rs::Encoding::for_bom(&bytes) {
        Some((encoding, _)) if encoding != encoding_rs::UTF_8 => {
            refuse("is encoded as UTF-16, which DSH cannot read", "save it as UTF-8")
        }
        mark => Ok(Some((decode(&bytes).into_owned(), mark.is_some()))),
    }
}
