//! The user's own settings for npm, pnpm and pip.

mod discover;
mod npm;
mod npmrc;
mod pip;
mod pnpm;
mod proxy;
mod transport;

#[cfg(test)]
mod tests;

use std::env::split_paths;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::process::{Env, home, variable};
use crate::support::text::decode;

pub(super) use discover::{DefaultUrl, Manager};
pub(super) use npm::NpmConfig;
pub(super) use pip::PipConfig;
pub(super) use transport::Transport;

const MAX_FILE_BYTES: u64 = 1 << 20;

fn expand_home(path: &str, env: &Env) -> PathBuf {
    match (path.strip_prefix("~/"), home(env)) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => PathBuf::from(path),
    }
}

/// Empty unless `path` is a small regular file: a plugin's `.npmrc` could be a link to a pipe or a device.
fn read_settings_file(path: &Path) -> String {
    let readable = fs::metadata(path).is_ok_and(|metadata| metadata.is_file() && metadata.len() <= MAX_FILE_BYTES);
    let bytes = if readable { fs::read(path).unwrap_or_default() } else { Vec::new() };
    decode(&bytes).into_owned()
}

/// The `PATH`, less the directories through which a plugin could supply programs of its own.
fn trusted_path(env: &Env) -> impl Iterator<Item = PathBuf> {
    split_paths(variable(env, "PATH").unwrap_or_default())
        .filter(|directory| directory.is_absolute() && !directory.ends_with("node_modules/.bin"))
}

fn find_program(name: &str, env: &Env) -> Option<PathBuf> {
    let suffixes: &[&str] = if cfg!(windows) { &[".exe", ".cmd"] } else { &[""] };
    trusted_path(env)
        .flat_map(|directory| suffixes.iter().map(move |suffix| directory.join(format!("{name}{suffix}"))))
        .find(|path| path.is_file())
}
