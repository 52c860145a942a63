//! Traces a problem of the installed plugin to one of its files.

use percent_encoding::percent_decode_str;

use crate::plugin::Package;
use crate::support::diagnostic::{Code, Diagnostic, Location};

pub fn locate(problem: &Diagnostic, package: &Package) -> Option<Location> {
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
        _ => problem.details.stack.iter().find_map(|frame| in_package(frame, package)),
    }
}

/// The same place, if it is in one of the packed files.
fn in_package(frame: &Location, package: &Package) -> Option<Location> {
    let (_, file) = frame.file.rsplit_once(&format!("/node_modules/{}/", package.manifest.name))?;
    // Node names an ES module by its URL, and a CommonJS one by its path.
    let from_url = percent_decode_str(file.split('?').next()?).decode_utf8_lossy();
    let file = package.files.get(file).or_else(|| package.files.get(&*from_url))?;
    Some(Location { file: file.clone(), ..frame.clone() })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plugin::testing::plugin;

    #[test]
    fn only_a_frame_in_a_packed_file_is_a_location() {
        let package = plugin(json!({}), &[("lib/a b.js", "")]);
        let found = |frame: &str| locate(&Code::BootRowFailed.because("it failed").quoting(frame), &package);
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
        assert_eq!(locate(&problem, &plugin(json!({}), &[])), Some(Location::new("p.yml", None)));
        let two = plugin(json!({"dsh": {"bundle": {"patch": ["p.yml", "q.yml"]}}}), &[("q.yml", "[]")]);
        assert_eq!(locate(&problem, &two), None);
    }
}
