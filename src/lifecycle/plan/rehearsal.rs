//! The plan of a rehearsal: a user's profile, and a change to it.

use super::Plan;
use crate::dsh::Habit;
use crate::dsh::home::{Home, Profile};
use crate::lifecycle::{Input, Options, Rehearse};
use crate::report::StageId::{self, Boot, Cleanup, InstallDsh, Package, Recover, Resolve, Update};
use crate::scenario::{Dsh, Observers, Requirement};
use crate::support::diagnostic::Diagnostic;
use crate::support::files::destination;
use crate::support::process::Env;
use crate::support::redact::Redactor;
use crate::support::text::list;

/// Twice that of a test, since one boot starts all the plugins.
const BOOT_MS: u64 = 60_000;

pub struct Rehearsal {
    pub asked: Rehearse,
    pub profile: Profile,
    /// The host that the user has now.
    pub installed: Dsh,
    pub habits: Vec<Habit>,
    pub has_change: bool,
}

impl Plan {
    /// `options.dsh` is the host to upgrade to, and `options.profile` the profile to read.
    pub fn of_rehearsal(options: Options, asked: Rehearse, env: Env) -> Result<Self, Diagnostic> {
        if !options.backend(&env)?.abilities().confines {
            let cause = "a rehearsal needs a sandbox, or the plugins could change your real home";
            return Err(Diagnostic::input(cause, "leave out --runner local"));
        }
        let home = Home::locate(asked.home.as_deref(), &env)?;
        let profile =
            home.read_profile(options.profile.as_deref(), &env).map_err(|it| Redactor::new([]).redacted(it))?;
        check_change(&profile, &asked).map_err(|problem| home.with_profiles(problem))?;
        let installed = asked.installed_dsh.clone().or_else(|| home.installed_host(&env)).ok_or_else(|| {
            let fix = "pass --installed-dsh with what `dsh --version` prints; for a DSH from pip, write pypi:VERSION";
            Diagnostic::input("there is no `dsh` on the PATH to tell which version of DSH you have", fix)
        })?;
        let target = options.dsh.first().unwrap_or(&installed).clone();
        let options = Options {
            upgrade_host_from: (target != installed).then(|| installed.clone()),
            dsh: vec![target],
            profile: Some(profile.template().to_owned()),
            with: [&asked.add[..], &asked.update].concat(),
            no_config: true,
            ..options
        };
        let mut plan = Self::with_subject(options, env, Some(Input::unread(profile.folder.clone())))?;
        if destination(&plan.output).zip(destination(&home.folder)).is_some_and(|(it, home)| it.starts_with(home)) {
            let cause = format!("the reports would go to {}, inside the home that is only read", plan.output.display());
            return Err(Diagnostic::input(cause, "run it from another folder, or pass --output"));
        }
        let off = Requirement::Off;
        plan.scenario.observers = Observers { filesystem: off, process: off, ports: off, network: off, canary: off };
        plan.scenario.timeouts.boot_ms = BOOT_MS;
        plan.scenario.name = format!("the profile {}", profile.name);
        plan.project_dir = Some(profile.folder.clone());
        let has_change =
            plan.scenario.old_host().is_some() || !plan.scenario.with.is_empty() || !asked.remove.is_empty();
        plan.rehearsal = Some(Rehearsal { habits: home.habits(), asked, profile, installed, has_change });
        Ok(plan)
    }
}

impl Rehearsal {
    /// Why a stage is left out.
    pub fn exclusion(&self, stage: StageId) -> Option<&'static str> {
        match stage {
            Update if !self.has_change => Some("no change was asked for"),
            Resolve | InstallDsh | Package | Boot | Update | Recover | Cleanup => None,
            _ => Some("not a part of a rehearsal"),
        }
    }

    /// `packages` are the names of the sources that are added, and then of those that are updated.
    pub fn check_sources(&self, packages: &[&str]) -> Result<(), Diagnostic> {
        for (index, name) in packages.iter().enumerate() {
            let is_repeated = packages[..index].contains(name) || self.asked.remove.iter().any(|it| it == name);
            match (index < self.asked.add.len(), self.profile.plugin(name)) {
                _ if is_repeated => Err(Diagnostic::input(format!("{name} is changed twice"), "name it once")),
                (true, Some(_)) => {
                    Err(Diagnostic::input(format!("{name} is installed already"), "pass it to --update"))
                }
                (false, None) => Err(Diagnostic::input(format!("{name} is not installed"), "pass it to --add")),
                _ => Ok(()),
            }?;
        }
        Ok(())
    }
}

fn check_change(profile: &Profile, asked: &Rehearse) -> Result<(), Diagnostic> {
    let name = &profile.name;
    if profile.plugins.is_empty() && profile.patches.is_empty() && asked.add.is_empty() && !asked.with_data {
        let cause = format!("the profile {name} is empty: it has no plugin and no patch");
        return Err(Diagnostic::input(cause, "name another with --profile, or a plugin to try with --add"));
    }
    let Some(unknown) = asked.remove.iter().find(|it| profile.plugin(it).is_none()) else { return Ok(()) };
    let fix = format!("give --remove one of its plugins: {}", list(profile.plugins.iter().map(|it| &it.name)));
    Err(Diagnostic::input(format!("the profile {name} has no plugin {unknown}"), fix))
}
