//! Which of a host's tools a client may see and call.

use super::server::DEFAULT_PREFIX;

const DEFAULT_ALLOWLIST: [&str; 4] = ["read", "glob", "grep", "web_search"];

#[rustfmt::skip]
const DENIED_NAMES: &[&str] = &[
    "bash", "pwsh", "powershell", "shell", "job_kill",
    "write", "edit", "str_replace_editor", "apply_patch", "create_worktree", "dsh_action_parity_verify",
    "run_code", "workflow", "load_workspace_dependencies", "dsh_test",
    "ralph", "spawn_teammate", "send_message", "interrupt_agent", "team_task_create", "team_task_update",
    "create_goal", "update_goal", "schedule_create", "schedule_update", "schedule_delete",
    "plugin_manager", "working_directory",
];
const DENIED_PREFIXES: [&str; 5] = ["bash_", "pwsh_", "terminal_", "subagent", "cordis_"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Access {
    Allowed,
    /// By the user's own list.
    Denied,
    NeverServed,
    Unlisted,
}

pub struct Policy {
    allowlist: Vec<String>,
    /// The user's, besides the fixed one.
    denylist: Vec<String>,
    /// Set in the sandbox, where any tool that the bare host lacks is the subject's.
    bare_host: Option<Vec<String>>,
}

impl Policy {
    /// `None` is the default list.
    pub fn new(allowlist: Option<Vec<String>>, bare_host: Option<Vec<String>>) -> Self {
        Self {
            allowlist: allowlist.unwrap_or_else(|| DEFAULT_ALLOWLIST.map(str::to_owned).into()),
            denylist: Vec::new(),
            bare_host,
        }
    }

    /// An entry may be in any case, may end in `*`, and may be the name that a client sees.
    pub fn denying(self, denylist: Vec<String>) -> Self {
        Self { denylist: denylist.iter().map(|entry| entry.trim().to_lowercase()).collect(), ..self }
    }

    pub fn exposes(&self, name: &str) -> bool {
        self.access(name) == Access::Allowed
    }

    pub fn access(&self, name: &str) -> Access {
        let lists = |names: &[String]| names.iter().any(|listed| listed == name);
        let spellings = [name.to_lowercase(), format!("{DEFAULT_PREFIX}{name}").to_lowercase()];
        let denies = |entry: &String| {
            spellings.iter().any(|it| entry.strip_suffix('*').map_or(it == entry, |start| it.starts_with(start)))
        };
        match lists(&self.allowlist) || self.bare_host.as_deref().is_some_and(|tools| !lists(tools)) {
            _ if is_denied(name) => Access::NeverServed,
            _ if self.denylist.iter().any(denies) => Access::Denied,
            true => Access::Allowed,
            false => Access::Unlisted,
        }
    }
}

/// Shells, writers, code execution, subagents and control of the host. No setting lifts it.
pub fn is_denied(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    DENIED_NAMES.contains(&name.as_str()) || DENIED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(text: &str) -> Option<Vec<String>> {
        Some(text.split_whitespace().map(str::to_owned).collect())
    }

    #[test]
    fn nothing_lifts_the_denylist() {
        let denied = "bash BASH write edit run_code terminal_open subagent_fork cordis_run str_replace_editor";
        let policy = Policy::new(names(denied), names(""));
        assert!(denied.split(' ').all(|name| !policy.exposes(name)));
    }

    #[test]
    fn the_users_denylist_adds_to_the_fixed_one() {
        let policy =
            Policy::new(names("read grep glob web_search bash"), None).denying(names("GREP dsh_glob web_*").unwrap());
        let access = ["read", "grep", "glob", "web_search", "bash", "other"].map(|name| policy.access(name));
        use Access::*;
        assert_eq!(access, [Allowed, Denied, Denied, Denied, NeverServed, Unlisted]);
    }

    #[test]
    fn a_plugins_own_tools_are_served_only_in_the_sandbox() {
        let exposed = |policy: Policy| ["read", "web_fetch", "write_note"].map(|name| policy.exposes(name));
        assert_eq!(exposed(Policy::new(None, None)), [true, false, false]);
        assert_eq!(exposed(Policy::new(None, names("read web_fetch"))), [true, false, true]);
        assert_eq!(exposed(Policy::new(names("web_fetch"), None)), [false, true, false]);
    }
}
