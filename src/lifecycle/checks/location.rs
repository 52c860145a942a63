//! Traces a problem of the installed plugin to one of its files.

use crate::plugin::{Package, SourceMaps};
use crate::support::diagnostic::{Code, Diagnostic, Location};

/// Fills in its place and its stack in the plugin's source. The frames that those replace go from its message.
pub fn trace(problem: &mut Diagnostic, maps: Option<&SourceMaps>) {
    if let Some(maps) = maps {
        let stack = maps.trace(&problem.details.stack);
        let is_of_import = matches!(problem.code, Code::TarballMissingImport | Code::TarballUndeclaredImport);
        let given = problem.details.location.take().map(|it| maps.origin(&it).filter(|_| is_of_import).unwrap_or(it));
        let place = given.or_else(|| by_code(problem, &maps.package)).or_else(|| stack.first().cloned());
        (problem.details.location, problem.details.source_stack) = (place, stack);
    }
    // With no source to point at, the first frame still says whose code it was.
    let mut room = usize::from(problem.details.source_stack.is_empty());
    let is_kept = |line: &&str| {
        let is_frame = line.trim_start().starts_with("at ") && (line.contains("/profiles/") || line.ends_with('…'));
        !is_frame || std::mem::take(&mut room) > 0
    };
    problem.message = problem.message.lines().filter(is_kept).collect::<Vec<_>>().join("\n");
}

fn by_code(problem: &Diagnostic, package: &Package) -> Option<Location> {
    match problem.code {
        Code::InstallDuplicateHostPackage
        | Code::InstallFreshDependency
        | Code::InstallIncompatible
        | Code::InstallMissingDependency
        | Code::InstallNeedsApproval
        | Code::InstallScriptFailed
        | Code::TarballNoBundle => Some(Location::manifest()),
        Code::AssembleDuplicateRow
        | Code::AssembleFailed
        | Code::AssemblePatchIgnored
        | Code::PatchesSettingLost
        | Code::PatchesOffFails => package.only_patch().map(|patch| Location::new(patch, None)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plugin::testing::plugin;

    #[test]
    fn only_a_frame_in_a_packed_file_is_a_location() {
        let maps = SourceMaps::new(plugin(json!({}), &[("lib/a b.js", "")]).into(), None);
        let found = |frame: &str| {
            let mut problem = Code::BootRowFailed.because("it failed").quoting(frame);
            trace(&mut problem, Some(&maps));
            problem.details.location
        };
        let inside = Some(Location::new("lib/a b.js", Some(12)).with_column(5));
        assert_eq!(found("at apply (file:///p/node_modules/demo/lib/a%20b.js?v=2:12:5)"), inside);
        assert_eq!(found("    at /p/node_modules/demo/lib/a b.js:12:5"), inside);
        for elsewhere in ["other/index.js", "demo/node_modules/other/index.js", "demo/../../index.js"] {
            assert_eq!(found(&format!("at f (file:///p/node_modules/{elsewhere}:1:1)")), None);
        }
    }

    #[test]
    fn a_configuration_fault_names_the_patch_only_if_there_is_one() {
        let problem = Code::AssembleDuplicateRow.because("twice");
        assert_eq!(by_code(&problem, &plugin(json!({}), &[])), Some(Location::new("p.yml", None)));
        let two = plugin(json!({"dsh": {"bundle": {"patch": ["p.yml", "q.yml"]}}}), &[("q.yml", "[]")]);
        assert_eq!(by_code(&problem, &two), None);
    }
}
