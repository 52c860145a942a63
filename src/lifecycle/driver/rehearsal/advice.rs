//! A change and its remedies, in words and as commands.

use super::Inquiry;
use super::search::Settled;
use super::setup::Remedy;
use crate::lifecycle::checks::rehearsal::Case;
use crate::lifecycle::driver::Driver;
use crate::support::text::{inline, list, shell_command};

impl Inquiry<'_> {
    /// All the remedies as lines for a shell, in the order in which the trials have run them.
    pub(super) fn script(&self, settled: &Settled) -> Vec<String> {
        let plugins = settled.asked.plugins.iter().map(|slot| slot.name.clone());
        let parts = plugins.chain(settled.asked.patches.iter().map(|entry| entry.label()));
        let lines: Vec<_> = parts.flat_map(|part| self.commands(settled, &part)).collect();
        if lines.iter().all(|line| line.starts_with('#')) {
            return lines;
        }
        let home = &self.plan.profile.home;
        let export = home
            .is_elsewhere
            .then(|| format!("export DSH_HOME={}", shell_command(&[home.folder.display().to_string()])));
        export.into_iter().chain(self.adopt_orphans()).chain(lines).collect()
    }

    /// Gives each plugin whose source is gone a tarball of its installed files, as it has in the sandbox.
    fn adopt_orphans(&self) -> Vec<String> {
        let profile = &self.plan.profile;
        let (mut lines, mut specs) = (Vec::new(), Vec::new());
        for plugin in profile.orphans.iter().filter_map(|name| profile.plugin(name)) {
            let tarball =
                profile.folder.join(format!("{}.tgz", plugin.id().trim_start_matches('@').replace(['/', '@'], "-")));
            let (above, name) =
                (plugin.folder.parent().unwrap_or(&plugin.folder), plugin.folder.file_name().unwrap_or_default());
            let [tarball, above, name] = [&*tarball, above, name.as_ref()].map(|path| path.display().to_string());
            lines.push(shell_command(&["tar", "-czf", &tarball, "-C", &above, &name].map(str::to_owned)));
            // Without the name, pnpm would look for the old source first.
            specs.push(format!("{}@file:{tarball}", plugin.name));
        }
        if specs.is_empty() {
            return lines;
        }
        let reason = format!("# pnpm refuses to work while the source of {} is gone", list(&profile.orphans));
        [reason]
            .into_iter()
            .chain(lines)
            .chain([self.dsh_plugin(["add".to_owned()].into_iter().chain(specs))])
            .collect()
    }

    /// What was done about a part, in a few words. `is_own_row` spares its name.
    pub(super) fn describe(&self, settled: &Settled, part: &str, is_own_row: bool) -> Option<String> {
        let it = if is_own_row { "it" } else { part };
        Some(match settled.remedy(part)? {
            Remedy::Update(newer) => format!("update {it} to {}", newer.id().version),
            Remedy::Keep => format!("keep {it} at {}", settled.asked.slot(part)?.installed.as_ref()?.version),
            Remedy::DoNotAdd => format!("do not add {it}"),
            Remedy::Remove => format!("remove {it}"),
            Remedy::Delete if is_own_row => "delete it".to_owned(),
            Remedy::Delete => format!("delete the {part}"),
            Remedy::LeaveOut => return None,
        })
    }

    /// Lines for a shell. What no command can do is a comment.
    fn commands(&self, settled: &Settled, part: &str) -> Vec<String> {
        let line = match (settled.remedy(part), settled.asked.patch(part)) {
            (Some(Remedy::Update(newer)), _) => self.dsh_plugin(["add", &newer.id().to_string(), "--save-exact"]),
            (Some(Remedy::Remove), _) => self.dsh_plugin(["remove", part]),
            (Some(Remedy::Delete), Some(entry)) => {
                let place = format!("line {} of {}", entry.line, entry.file.display());
                format!("# delete the entry that starts on {}; an empty list must stay as []", inline(&place))
            }
            _ => return Vec::from_iter(self.describe(settled, part, false).map(|words| format!("# {words}"))),
        };
        let approvals = settled.passing.iter().flat_map(|tried| &tried.approvals).filter(|(name, _)| name == part);
        [line].into_iter().chain(approvals.map(|(_, packages)| format!("# {}", self.approval(packages)))).collect()
    }

    pub(super) fn advice(&self, settled: &Settled, case: &Case) -> Option<String> {
        let lines = case.culprits.iter().flat_map(|part| self.commands(settled, part));
        let lines: Vec<_> =
            lines.map(|line| line.strip_prefix("# ").map_or(format!("run `{line}`"), str::to_owned)).collect();
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    pub(super) fn approval(&self, packages: &[String]) -> String {
        let command = self.dsh_plugin(["approve-builds"].into_iter().chain(packages.iter().map(String::as_str)));
        format!("when pnpm refuses its build scripts, run `{command}` and add it again")
    }

    pub(super) fn dsh_plugin(&self, arguments: impl IntoIterator<Item = impl Into<String>>) -> String {
        let start = ["dsh", "plugin", "--profile", &self.plan.profile.name].map(str::to_owned);
        shell_command(&start.into_iter().chain(arguments.into_iter().map(Into::into)).collect::<Vec<_>>())
    }

    pub(super) fn change(&self, driver: &Driver<'_>) -> Vec<String> {
        let upgrade =
            driver.scenario.old_host().map(|old| format!("go from DSH {old} to {}", driver.host.installed.spec()));
        let of_plugins = self.stock.changed.plugins.iter().filter_map(|slot| match (&slot.installed, &slot.added) {
            _ if slot.is_removed => Some(format!("remove {}", slot.name)),
            (None, Some(added)) => Some(format!("add {}", added.id())),
            (Some(_), Some(added)) => Some(format!("update {} to {}", slot.name, added.id().version)),
            (_, None) => None,
        });
        upgrade.into_iter().chain(of_plugins).collect()
    }
}
