//! The defects of the tarball, each with the fix that suits its source.

use crate::lifecycle::checks::{Criteria, Judgement};
use crate::lifecycle::stages::Tarball;
use crate::report::SourceKind;
use crate::support::diagnostic::{Code, Diagnostic};

pub fn defects(tarball: &Tarball, _: &Criteria<'_>) -> Vec<Judgement> {
    let problems: Vec<_> =
        crate::plugin::inspect(&tarball.package).into_iter().map(|it| with_fix(it, tarball)).collect();
    // A leaked credential does not keep the plugin from working, so the other stages still have something to say.
    let is_required = problems.iter().any(|problem| problem.is_error() && problem.code != Code::TarballCredential);
    let passed = "all that the plugin loads is in the tarball, and no credential";
    vec![Judgement { is_required, ..Judgement::new("package.tarball", passed, problems) }]
}

fn with_fix(problem: Diagnostic, tarball: &Tarball) -> Diagnostic {
    if !matches!(problem.code, Code::TarballMissingEntry | Code::TarballMissingClient) {
        return problem;
    }
    match (tarball.source, tarball.build_script) {
        (SourceKind::Git, _) => problem.with_fix("an install from Git runs only `prepare`: build there, or commit the built files"),
        (SourceKind::LocalDirectory, Some(script)) => problem.with_fix(format!(
            "check that \"files\" has it; if `{script}` makes it, run that in `prepack`, or set:  subject: {{ source: ., build: \"npm run {script}\" }}"
        )),
        _ => problem,
    }
}
