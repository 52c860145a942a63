//! The table of checks: for each kind of facts, the checks that judge it, in the order of the report.

use super::{
    Criteria, Rule, browser, contract, exercises, headless, history, idle, install, inventory, leftovers, patches,
    prompt, residue, routes, tarball, testkit, toggle,
};
use crate::dsh::{HeadlessRun, Turn};
use crate::lifecycle::stages::{
    Assembly, Braced, Browsed, Compacted, Cycled, Disabled, Exercised, FileChanges, InPresets, Installation, Knocked,
    Leftovers, Lingered, Overwritten, Prompted, Reenabled, Registrations, Removal, Rested, RouteAnswer, Stalled,
    Tarball, Traces, Updated, Used,
};
use crate::report::Activity;
use crate::scenario::{BootOutcome, Check, Requirement};

pub const TARBALL: &[Rule<Tarball>] = &[Rule::each(tarball::defects).part_of(Check::Tarball)];

pub const INSTALLATION: &[Rule<Installation>] = &[
    Rule::require("install.command", "`dsh plugin add` succeeds", install::failed_command),
    Rule::each(testkit::updated_version).only_if(testkit::is_update),
    Rule::require("install.profile", "the profile holds the plugin as a bundle", install::not_installed),
    Rule::assert("install.policy", "a plain install needs no approval and shadows no host package", install::policy)
        .part_of(Check::InstallPolicy),
];

pub const ASSEMBLY: &[Rule<Assembly>] = &[
    Rule::each(testkit::expected_rows),
    // The version that is updated from may not have had the row yet.
    Rule::require("config.mcp", "each row under `mcp` goes to its cassette", install::unbound_rows)
        .only_if(|it| it.is_subject && !it.scenario.mcp.is_empty()),
    Rule::warn(install::patch_warnings),
    Rule::warn(patches::lost_settings).part_of(Check::Patches),
    // When the boot is meant to fail, this may be the very reason.
    Rule::require("config.unique-ids", "every row id is unique", install::duplicate_rows)
        .only_if(|it| it.scenario.expect.boot == BootOutcome::Success),
];

pub const REGISTRATIONS: &[Rule<Registrations>] = &[
    Rule::each(inventory::expected_names),
    Rule::assert("inventory.valid", "every tool is well formed and no fiber has failed", inventory::malformed)
        .part_of(Check::Inventory),
];

pub const TOOLS: &[Rule<Registrations>] = &[
    Rule::each(contract::kept).only_if(|it| it.is_subject),
    Rule::warn(inventory::half_characters).part_of(Check::Inventory),
    Rule::warn(contract::suspect_text).part_of(Check::Inventory),
];

pub const ROUTE: &[Rule<RouteAnswer>] = &[Rule::each(exercises::route)];

pub const PAGE: &[Rule<Browsed>] = &[Rule::each(browser::page)];

pub const TURN: &[Rule<Turn>] =
    &[Rule::assert("turn.completed", "an agent turn calls a built-in tool and completes", exercises::turn)];

pub const EXERCISE: &[Rule<Exercised>] =
    &[Rule::each(exercises::exercise), Rule::warn(exercises::object_text).part_of(Check::Prompt)];

pub const LINGERING: &[Rule<Lingered>] =
    &[Rule::assert("linger.sound", "nothing fails after the host has settled", inventory::late_failures)];

/// What the plugin has added once late names have had their time.
pub const LATE_REGISTRATIONS: &[Rule<Registrations>] = &[Rule::warn(inventory::adds_nothing).part_of(Check::Inventory)];

pub const DISABLED: &[Rule<Disabled>] = &[
    Rule::assert("toggle.disable", "nothing stays registered while the plugin is disabled", toggle::leaks),
    Rule::warn(toggle::open_ports),
];

pub const REENABLED: &[Rule<Reenabled>] =
    &[Rule::assert("toggle.enable", "the plugin comes back when it is enabled", toggle::not_back)];

pub const CYCLED: &[Rule<Cycled>] = &[Rule::warn(toggle::growth), Rule::warn(toggle::replaced_globals)];

pub const STALLED: &[Rule<Stalled>] = &[Rule::warn(idle::stall).part_of(Check::Idle)];

pub const RESTED: &[Rule<Rested>] =
    &[Rule::assert("idle.processor", "the host rests while nothing happens", idle::busy)];

pub const LISTENERS: &[Rule<Activity>] =
    &[Rule::assert("routes.listeners", "no server listens on every address", routes::public_listeners)];

pub const KNOCKED: &[Rule<Knocked>] =
    &[Rule::assert("routes.fence", "no route answers a page of another site", routes::unfenced)];

pub const PROMPTED: &[Rule<Prompted>] = &[
    Rule::assert("prompt.turns", "later turns and other sessions work", prompt::later_turns),
    Rule::assert("prompt.stable", "the system prompt and the list of tools stay the same", prompt::unstable),
    Rule::assert("prompt.sessions", "no session is sent another's words", prompt::mixed_sessions),
    Rule::warn(prompt::object_text),
];

pub const BRACED: &[Rule<Braced>] =
    &[Rule::assert("prompt.braces", "turns work with double braces in the user's text", prompt::braces)];

pub const IN_PRESETS: &[Rule<InPresets>] =
    &[Rule::assert("prompt.presets", "a turn works in every preset", prompt::presets)];

pub const COMPACTED: &[Rule<Compacted>] = &[
    Rule::assert("history.shown", "the web UI can read the session", history::unshowable),
    Rule::each(history::compaction),
];

pub const HEADLESS: &[Rule<HeadlessRun>] =
    &[Rule::assert("headless.run", "a headless run ends by itself, and prints only its answer", headless::faults)];

pub const USED: &[Rule<Used>] = &[Rule::warn(residue::writes_in_package).only_if(|it| it.is_subject && sees_files(it))];

pub const OVERWRITTEN: &[Rule<Overwritten>] =
    &[Rule::assert("update.state", "the update destroys nothing that the old version stored", residue::lost_state)
        .only_if(sees_files)];

pub const UPDATED: &[Rule<Updated>] = &[
    Rule::warn(inventory::vanished).part_of(Check::Inventory),
    Rule::warn(contract::breaking_update).part_of(Check::Inventory),
];

/// After an upgrade of the host.
pub const UPGRADED: &[Rule<Updated>] =
    &[Rule::warn(inventory::vanished_in_upgrade).part_of(Check::Inventory).only_if(|it| it.control.lists_everything())];

pub const REMOVAL: &[Rule<Removal>] = &[
    Rule::require("uninstall.command", "`dsh plugin remove` succeeds", install::failed_removal),
    Rule::assert(
        "uninstall.profile",
        "the profile's packages and bundles are the bare host's",
        install::profile_residue,
    ),
];

pub const FILE_CHANGES: &[Rule<FileChanges>] = &[Rule::each(testkit::file_residue)];

pub const REBOOTED: &[Rule<Registrations>] =
    &[Rule::assert("reboot.inventory", "the host offers what the bare host does", inventory::differences_from_control)];

pub const LEFTOVERS: &[Rule<Leftovers>] = &[
    Rule::assert("cleanup.process.residue", "no process outlives the host", leftovers::processes)
        .only_if(|it| it.scenario.observers.process != Requirement::Off),
    Rule::assert("cleanup.port.residue", "no port stays open", leftovers::ports)
        .only_if(|it| it.scenario.observers.ports != Requirement::Off),
];

pub const TRACES: &[Rule<Traces>] = &[Rule::each(leftovers::network), Rule::warn(leftovers::private_hosts)];

fn sees_files(criteria: &Criteria<'_>) -> bool {
    criteria.scenario.observers.filesystem != Requirement::Off
}
