//! What npm, Yarn and pnpm 10, 11 and 12 say of an install that went wrong.

use std::collections::BTreeSet;

use super::{captures, cause, first_capture};
use crate::sandbox::Ran;

/// A package whose build scripts pnpm did not run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UnapprovedBuild {
    pub name: String,
    /// Such as `a@file:../a.tgz`, if it is not from a registry. Newer pnpm approves it under this key alone.
    pub source_key: Option<String>,
}

/// Says which package or version the registry lacks.
pub fn missing_package(ran: &Ran) -> Option<String> {
    let parents = captures(r"while installing the dependencies of (@?\w\S*)", &ran.output()).concat();
    // pnpm 12 calls a tarball "@".
    let needed_by = parents.first().map(|parent| format!(", which {parent} needs"));
    Some(format!("the registry has no {}{}", missing_spec(ran)?, needed_by.unwrap_or_default()))
}

/// Its name, and then `@` and a version or range if the package itself exists.
pub fn missing_spec(ran: &Ran) -> Option<String> {
    let output = ran.output();
    let first = |source| first_capture(source, &output);
    missing_tarball(ran)
        .or_else(|| first(r"No matching version found for (.+?)(?: while fetching|\.?\n)"))
        .or_else(|| first(r#"Couldn't find any versions for "(\S+)""#))
        .or_else(|| first(r"(?m)^(?:\s+help: )?(\S+) is not in the npm registry"))
        .or_else(|| {
            first(r"(?:ERR_PNPM_FETCH_404\]?|404 Not Found -)\s+GET http://[^/]+/(\S+?):? ")
                .map(|path| path.replace("%2F", "/").replace("%2f", "/"))
        })
}

/// The `name@version` whose tarball was asked for and not found.
pub fn missing_tarball(ran: &Ran) -> Option<String> {
    let output = ran.output().replace("%2F", "/").replace("%2f", "/");
    let is_refusal = |line: &&str| ["404 Not Found", "FETCH_404", "HTTP 404"].iter().any(|sign| line.contains(sign));
    output.lines().filter(is_refusal).find_map(|line| {
        let found = captures(r"/(@[^/\s]+/)?([^/\s]+)/-/(?:@[^/\s]+/)?([^/\s]+)\.tgz", line);
        let [scope, name, file] = found.first()?.as_slice() else { return None };
        Some(format!("{scope}{name}@{}", file.strip_prefix(name.as_str())?.strip_prefix('-')?))
    })
}

/// pnpm 10 only warns of them, in a box whose lines wrap. Later ones fail.
pub fn unapproved_builds(ran: &Ran) -> Vec<UnapprovedBuild> {
    let output = ran.output();
    let lists =
        captures(r#"(?s)Ignored build scripts: (.*?)(?:\.[\s│]+Run "pnpm|[^│\S]*\n[^│])"#, &format!("{output}\n\n"));
    let mut specs: Vec<_> = lists.concat().join(",").split(',').map(|it| it.replace([' ', '\n', '│'], "")).collect();
    for package in captures(r#"The git-hosted package "(\S+)" needs to execute build scripts"#, &output).concat() {
        let example = captures(r#"(?m)^\s+(?:- )?"?(@?[^@\s"]+@[a-z+]+:\S+?)"?(?:: true)?$"#, &output).concat();
        specs.push(example.into_iter().next().unwrap_or(package));
    }
    let build = |spec: &String| {
        let found = captures(r"^(@?[^@\s]+)(@[a-z+]+:)?", spec);
        let [name, protocol] = found.first()?.as_slice() else { return None };
        Some(UnapprovedBuild { name: name.clone(), source_key: (!protocol.is_empty()).then(|| spec.clone()) })
    };
    specs.iter().filter_map(build).collect::<BTreeSet<_>>().into_iter().collect()
}

/// The package whose install script failed, and what the script printed.
pub fn failed_script(ran: &Ran) -> Option<(String, String)> {
    let output = ran.output();
    let found = captures(r"(?m)^(\S+) ((?:pre|post)?install|prepare): Failed$", &output);
    let [folder, script] = found.first()?.as_slice() else { return None };
    let prefix = format!("{folder} {script}: ");
    let printed: Vec<_> =
        output.lines().filter_map(|line| line.strip_prefix(&prefix)).filter(|line| *line != "Failed").collect();
    let printed: Vec<_> = printed.into_iter().filter(|line| !line.starts_with("gyp info")).collect();
    let package = folder.rsplit("node_modules/").next().unwrap_or(folder);
    Some((
        format!("the {script} script of {package}"),
        cause(&printed.join("\n")).unwrap_or_else(|| "it printed nothing".to_owned()),
    ))
}

/// Packages that pnpm found too young, whether it refused them or recorded an exception.
pub fn immature_packages(ran: &Ran) -> Vec<String> {
    if !ran.mentions("minimumReleaseAge") {
        return Vec::new();
    }
    let output = ran.output();
    let listed = captures(r"(?m)^\s+(@?[^@\s]+@\d\S*)(?: was published.*)?$", &output).concat();
    let in_prose = captures(r"Version (\S+) \(released [^)]*\) of (\S+) does not meet", &output);
    let in_prose = in_prose.into_iter().map(|found| found.into_iter().rev().collect::<Vec<_>>().join("@"));
    listed.into_iter().chain(in_prose).collect::<BTreeSet<_>>().into_iter().collect()
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::dsh::messages::command_failure;

    /// What each pnpm printed in a real run of the case.
    fn recorded(case: &str) -> [Ran; 3] {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recorded/pnpm");
        let read = |major| std::fs::read_to_string(folder.join(format!("{case}.{major}.txt"))).unwrap();
        [10, 11, 12].map(|major| Ran { stdout: read(major), ..Ran::default() })
    }

    #[test]
    fn each_pnpm_names_the_builds_that_it_left_out() {
        let build =
            |name: &str, key: Option<&str>| UnapprovedBuild { name: name.into(), source_key: key.map(Into::into) };
        let git_key = "from-git@git+file:///src/git#fe0839089db15dbfc8cb0e1ff138ba76c40bd2a0";
        for (case, builds) in [
            ("ignored-builds", vec![build("@s/builds-too-with-quite-a-long-name", None), build("builds", None)]),
            ("ignored-own", vec![build("p-own", Some("p-own@file:../../src/p-own.tgz"))]),
            ("git-prepare", vec![build("from-git", Some(git_key))]),
            ("script-fails", vec![]),
        ] {
            recorded(case).iter().for_each(|ran| assert_eq!(unapproved_builds(ran), builds, "{}", ran.stdout));
        }
    }

    #[test]
    fn each_pnpm_names_what_the_registry_lacks() {
        let said = |case| recorded(case).map(|ran| missing_package(&ran).unwrap().replace("the registry has no ", ""));
        let needed = "@s/absent, which p-404@1.0.0 needs";
        assert_eq!(said("no-package"), [needed, needed, "@s/absent"]);
        let needed = "plain@^9.0.0, which p-nover@1.0.0 needs";
        assert_eq!(said("no-version"), [needed, needed, "plain@^9.0.0"]);
        assert_eq!(recorded("no-tarball").map(|ran| missing_tarball(&ran).unwrap()), ["@s/no-tarball@1.0.0"; 3]);
        assert_eq!(recorded("no-package").map(|ran| missing_tarball(&ran)), [None, None, None]);
    }

    #[test]
    fn each_pnpm_names_a_failed_script_and_a_young_package() {
        for ran in recorded("script-fails") {
            let expected = ("the postinstall script of fails".to_owned(), "Error: no compiler here".to_owned());
            assert_eq!(failed_script(&ran).unwrap(), expected);
        }
        assert_eq!(recorded("young-strict").map(|ran| immature_packages(&ran)), [["young@1.0.0"]; 3]);
    }

    #[test]
    fn the_first_line_of_any_other_failure_has_its_code_and_its_cause() {
        for ran in recorded("workspace-spec") {
            let cause = command_failure(&ran);
            let first = cause.lines().next().unwrap();
            assert!(
                first.contains("ERR_PNPM_WORKSPACE_PKG_NOT_FOUND") && first.contains("no package named"),
                "{cause}"
            );
        }
    }
}
