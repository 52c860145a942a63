//! Plugins whose right verdicts are known, and what their actual verdicts say about each check on a host.

use include_dir::{Dir, include_dir};

use crate::report::{Finding, StageId};
use crate::scenario::Check;
use crate::support::diagnostic::{Code, Verdict};

/// A plugin of `scenarios/`, embedded in the binary. `include` in Cargo.toml names each folder too.
pub struct Sample {
    /// For a broken plugin, the check that must find its fault.
    pub name: &'static str,
    pub files: Dir<'static>,
    /// Whether it runs on the web profile.
    pub is_web: bool,
    /// Where its run ends, and with which finding. A healthy plugin has none.
    pub fault: Option<(StageId, Code)>,
    /// Checks that have nothing to do with its fault. They are slow, and one that cannot run would hold back the rest.
    pub skip: Vec<Check>,
}

pub fn healthy() -> [Sample; 2] {
    let sample = |name, is_web, files| Sample { name, files, is_web, fault: None, skip: Vec::new() };
    [
        sample("healthy", false, include_dir!("$CARGO_MANIFEST_DIR/scenarios/rich-exercises")),
        sample("healthy-web", true, include_dir!("$CARGO_MANIFEST_DIR/scenarios/client-ok")),
    ]
}

#[rustfmt::skip]
pub fn broken() -> [Sample; 21] {
    use Code::*;
    use StageId::*;
    let unrelated = || Check::ON_COPIES.into_iter().chain([Check::Toggle]);
    let plain = |name, stage, code, files| Sample { name, files, is_web: false, fault: Some((stage, code)), skip: unrelated().collect() };
    let web = |name, stage, code, files| Sample { is_web: true, ..plain(name, stage, code, files) };
    let all_but = |check| unrelated().filter(|it| *it != check).collect();
    let with_check = |name, check, code, files| Sample { skip: all_but(check), ..plain(name, Exercise, code, files) };
    [
        plain("boot", Boot, BootRowFailed, include_dir!("$CARGO_MANIFEST_DIR/scenarios/throws-at-boot")),
        plain("inventory", Register, InventoryChildFailed, include_dir!("$CARGO_MANIFEST_DIR/scenarios/child-fails")),
        web("browser", Register, BrowserLoadFailed, include_dir!("$CARGO_MANIFEST_DIR/scenarios/client-wrong-id")),
        web("slots", Register, BrowserSlotError, include_dir!("$CARGO_MANIFEST_DIR/scenarios/client-slot-throws")),
        web("tour", Register, BrowserSlotError, include_dir!("$CARGO_MANIFEST_DIR/scenarios/settings-page-is-blank")),
        web("routes", Register, HttpMismatch, include_dir!("$CARGO_MANIFEST_DIR/scenarios/route-mismatch")),
        plain("exercise", Exercise, ExerciseFailed, include_dir!("$CARGO_MANIFEST_DIR/scenarios/tool-throws")),
        plain("turn", Exercise, TurnFailed, include_dir!("$CARGO_MANIFEST_DIR/scenarios/step-hook-throws")),
        Sample { is_web: true, ..with_check("toggle", Check::Toggle, ToggleLeak, include_dir!("$CARGO_MANIFEST_DIR/scenarios/route-outside-effect")) },
        plain("restart", Exercise, SessionUnreadable, include_dir!("$CARGO_MANIFEST_DIR/scenarios/custom-session-event")),
        plain("dispose", Exercise, DisposeStuck, include_dir!("$CARGO_MANIFEST_DIR/scenarios/hangs-on-dispose")),
        with_check("calls", Check::Calls, CallsInvalidOutput, include_dir!("$CARGO_MANIFEST_DIR/scenarios/output-has-extra-key")),
        with_check("prompt", Check::Prompt, PromptBraces, include_dir!("$CARGO_MANIFEST_DIR/scenarios/braces-in-user-text")),
        with_check("history", Check::History, HistoryCompaction, include_dir!("$CARGO_MANIFEST_DIR/scenarios/breaks-compaction")),
        Sample { is_web: true, ..with_check("fence", Check::Routes, RoutesUnfenced, include_dir!("$CARGO_MANIFEST_DIR/scenarios/route-without-fence")) },
        with_check("headless", Check::Headless, HeadlessStdout, include_dir!("$CARGO_MANIFEST_DIR/scenarios/prints-to-stdout")),
        with_check("homes", Check::Homes, HomesIgnored, include_dir!("$CARGO_MANIFEST_DIR/scenarios/ignores-dsh-home")),
        with_check("crash", Check::Crash, CrashNoRecovery, include_dir!("$CARGO_MANIFEST_DIR/scenarios/stale-lock-after-kill")),
        with_check("patches", Check::Patches, PatchesOffFails, include_dir!("$CARGO_MANIFEST_DIR/scenarios/off-switch-breaks-host")),
        with_check("idle", Check::Idle, IdleBusy, include_dir!("$CARGO_MANIFEST_DIR/scenarios/restless-server")),
        plain("residue", Uninstall, ResidueFile, include_dir!("$CARGO_MANIFEST_DIR/scenarios/residue-dsh-home")),
    ]
}

impl Sample {
    /// Why these findings are not the right ones for this plugin.
    ///
    /// `healthy` are the findings of the healthy plugin on the same profile. A check that also fails that plugin proves nothing.
    pub fn doubt(&self, findings: &[Finding], healthy: &[Finding]) -> Option<String> {
        let describe = |it: &Finding| format!("{}: {}", it.code.as_str(), it.headline());
        let first_error = errors(findings).next().map(describe);
        let Some((stage, code)) = self.fault else { return first_error };
        if !findings.iter().any(|finding| finding.code == code) {
            let instead = first_error.map_or("passed".to_owned(), |error| format!("got {error}"));
            return Some(format!("a plugin that should get {} {instead}", code.as_str()));
        }
        let is_blame = |it: &Finding| it.is_error() && it.stage <= stage && it.code.verdict() == Verdict::Failed;
        let blame = healthy.iter().find(|it| it.code == code || is_blame(it));
        blame.map(|finding| format!("a healthy plugin fails too, with {}", describe(finding)))
    }
}

fn errors(findings: &[Finding]) -> impl Iterator<Item = &Finding> {
    findings.iter().filter(|finding| finding.is_error())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_is_trusted_only_if_it_tells_broken_from_healthy() {
        let found = |code: Code, stage| vec![code.because("cause\ndetail").in_stage(stage)];
        let ([healthy, _], [_, inventory, ..]) = (healthy(), broken());
        let caught = found(Code::InventoryChildFailed, StageId::Register);
        let unproved = found(Code::HostUndrivable, StageId::Register);
        let doubt = |findings: &[Finding], healthy: &[Finding]| inventory.doubt(findings, healthy).unwrap_or_default();

        assert_eq!(healthy.doubt(&found(Code::InventoryEmpty, StageId::Register), &[]), None);
        assert_eq!(healthy.doubt(&unproved, &[]).unwrap(), "host.undrivable: cause");
        assert_eq!(doubt(&caught, &[]), "");
        assert_eq!(doubt(&caught, &unproved), "");
        assert_eq!(doubt(&caught, &found(Code::ResidueFile, StageId::Uninstall)), "");
        assert_eq!(doubt(&[], &[]), "a plugin that should get inventory.child-failed passed");
        assert_eq!(doubt(&unproved, &[]), "a plugin that should get inventory.child-failed got host.undrivable: cause");
        assert_eq!(doubt(&caught, &caught), "a healthy plugin fails too, with inventory.child-failed: cause");

        let (idle, warned) =
            (broken().into_iter().find(|it| it.name == "idle").unwrap(), found(Code::IdleBusy, StageId::Exercise));
        assert_eq!([&[][..], &warned].map(|healthy| idle.doubt(&warned, healthy).is_some()), [false, true]);
    }

    #[test]
    fn the_published_crate_holds_every_sample() {
        let folders = regex::Regex::new(r#"DIR(/scenarios/[a-z-]+)""#).unwrap();
        let folders: Vec<_> = folders.captures_iter(include_str!("samples.rs")).collect();
        assert_eq!(folders.len(), healthy().len() + broken().len());
        for folder in folders {
            assert!(include_str!("../../../Cargo.toml").contains(&format!("\"{}\"", &folder[1])), "{}", &folder[1]);
        }
    }
}
