//! Asks a package manager for its default registry, once per cache directory.

use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;
use tokio::sync::OnceCell;
use url::Url;

use super::{Env, find_program, trusted_path};
use crate::gateway::cache::Cache;
use crate::gateway::source::{parse_base, userinfo_authorization};
use crate::support::cache::Section;

const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone, Copy)]
pub enum Manager {
    Npm,
    Pip,
}

impl Manager {
    fn name(self) -> &'static str {
        match self {
            Manager::Npm => "npm",
            Manager::Pip => "pip",
        }
    }

    fn questions(self) -> &'static [&'static str] {
        match self {
            Manager::Npm => &[
                "npm config get registry",
                "pnpm config get registry",
                "yarn config get npmRegistryServer",
                "yarn config get registry",
            ],
            Manager::Pip => &[
                "pip config get global.index-url",
                "pip install --help",
                "python3 -m pip config get global.index-url",
                "python3 -m pip install --help",
            ],
        }
    }
}

pub struct DefaultUrl {
    manager: Manager,
    answer: OnceCell<Option<Url>>,
}

impl DefaultUrl {
    pub fn new(manager: Manager) -> DefaultUrl {
        DefaultUrl { manager, answer: OnceCell::new() }
    }

    pub async fn get(&self, env: &Env, cache: &Cache) -> Option<&Url> {
        self.answer.get_or_init(|| self.recall_or_ask(env, cache)).await.as_ref()
    }

    async fn recall_or_ask(&self, env: &Env, cache: &Cache) -> Option<Url> {
        let path = cache.path(Section::DefaultRegistry, self.manager.name());
        // Half a URL is a URL too, so the line's end marks a whole entry.
        if let Some(url) =
            tokio::fs::read_to_string(&path).await.ok().and_then(|text| parse_base(text.strip_suffix('\n')?))
        {
            return Some(url);
        }
        for question in self.manager.questions() {
            let Some(url) = ask(question, env).await.and_then(|output| parse_answer(&output)) else { continue };
            // CI systems share cache directories, so a credential stays out. Failing to remember costs only time.
            if userinfo_authorization(&url).is_none() {
                let text = format!("{url}\n");
                let _ =
                    cache.blocking(move |cache| cache.write(&path, &text).map_err(|error| cache.failure(error))).await;
            }
            return Some(url);
        }
        None
    }
}

async fn ask(question: &str, env: &Env) -> Option<String> {
    let mut words = question.split(' ');
    let program = find_program(words.next()?, env)?;
    // A project of its own, so that no plugin's settings or Python modules are picked up from the directories around.
    let directory = tempfile::tempdir().ok()?;
    tokio::fs::write(directory.path().join("package.json"), "{}").await.ok()?;
    let output = Command::new(program)
        .args(words)
        .current_dir(directory.path())
        .env_clear()
        .envs(env)
        .env("PATH", std::env::join_paths(trusted_path(env)).ok()?)
        // Help text is wrapped to the terminal, in the middle of a URL if need be.
        .env("COLUMNS", "1000")
        .env("COREPACK_ENABLE_NETWORK", "0")
        .env("npm_config_update_notifier", "false")
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .output();
    let output = tokio::time::timeout(PATIENCE, output).await.ok()?.ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}

/// A URL on a line of its own, or the default that help text gives for `--index-url`.
fn parse_answer(output: &str) -> Option<Url> {
    match output.split_once("--index-url <") {
        Some((_, help)) => parse_base(help.split_once("(default")?.1.split_once(')')?.0),
        None => output.lines().find_map(parse_base),
    }
}
