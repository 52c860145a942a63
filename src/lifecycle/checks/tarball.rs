//! Gives each defect of the tarball its code and its fix.

use crate::finding::{Code, Problem, Severity};
use crate::lifecycle::plugin::Fetched;
use crate::subject::{Defect, DefectKind};

pub fn tarball_defect(defect: Defect, source: &Fetched) -> Problem {
    let code = match defect.kind {
        DefectKind::NoBundle => Code::TarballNoBundle,
        DefectKind::MissingPatch => Code::TarballMissingPatch,
        DefectKind::InvalidPatch => Code::TarballInvalidPatch,
        DefectKind::MissingEntry => Code::TarballMissingEntry,
        DefectKind::MissingClient => Code::TarballMissingClient,
        DefectKind::MissingImport => Code::TarballMissingImport,
        DefectKind::Syntax => Code::TarballSyntax,
        DefectKind::ManifestBom => Code::TarballManifestBom,
        DefectKind::LocalDependency => Code::TarballLocalDependency,
        DefectKind::Credential => Code::TarballCredential,
    };
    let severity = if defect.fatal { Severity::Error } else { Severity::Warning };
    let problem = code.because(defect.message).with_severity(severity).at(defect.location);
    if !matches!(defect.kind, DefectKind::MissingEntry | DefectKind::MissingClient) {
        return problem;
    }
    let build = ["build", "compile", "bundle"].into_iter().find(|name| source.manifest().script(name).is_some());
    match (source, build) {
        (Fetched::Git { .. }, _) => problem.with_fix("an install from Git runs only `prepare`: build there, or commit the built files"),
        (Fetched::Project(_), Some(script)) => problem.with_fix(format!(
            "check that \"files\" has it; if `{script}` makes it, run that in `prepack`, or set:  subject: {{ source: ., build: \"npm run {script}\" }}"
        )),
        _ => problem,
    }
}
