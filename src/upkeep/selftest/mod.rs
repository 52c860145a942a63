//! `dsh-test selftest`: takes the built-in plugins through a host, and says which checks can be trusted there.

mod samples;

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use futures_util::StreamExt;
use tokio_util::sync::CancellationToken;

use self::samples::Sample;
use crate::lifecycle::{Options, Plan, complete, new_run_id, scheduler};
use crate::report::evidence::RunDir;
use crate::report::{Event, Outcome, StageId};
use crate::scenario::{Dsh, FILE_NAME, HostOrigin};
use crate::support::diagnostic::{Code, Diagnostic, Verdict};
use crate::support::process::{block_on_interruptible, environment, say, show_error};

struct Tester {
    host: Dsh,
    options: Options,
    folder: PathBuf,
    started: SystemTime,
    interrupted: CancellationToken,
}

pub fn selftest(host: Dsh, base_image: String, output: Option<PathBuf>) -> Result<Verdict, Diagnostic> {
    let folder = output.unwrap_or_else(|| Path::new(".dsh-testkit/selftest").join(new_run_id()));
    RunDir::check(&folder)?;
    let options = Options { base_image, ..Options::new(&environment()) };
    block_on_interruptible(async |interrupted| {
        Tester { host, options, folder, started: SystemTime::now(), interrupted: interrupted.clone() }.test_all().await
    })
}

impl Tester {
    async fn test_all(&mut self) -> Result<Verdict, Diagnostic> {
        say(format!("Testing dsh-test on DSH {}", self.host));
        let (mut healthy, mut doubted) = (Vec::new(), Vec::new());
        // One at a time, because each may have to build the host and measure its control.
        for sample in samples::healthy() {
            let Outcome { report, findings } = self.test(&sample).await?;
            let no_host = findings.iter().find(|it| it.is_error() && it.stage <= StageId::InstallDsh);
            if let Some(finding) = no_host.filter(|_| healthy.is_empty()) {
                show_error(&finding.diagnostic.clone().after("no check can be tried: "));
                return Ok(report.verdict);
            }
            // A tag could move between two plugins.
            if self.host.from == HostOrigin::Npm && !self.host.is_exact() {
                self.host.version = report.dsh.version;
                say(format!("  that is DSH {}", self.host));
            }
            show(&sample, sample.doubt(&findings, &[]), &mut doubted);
            healthy.push((sample.is_web, findings, report.environment));
        }

        let jobs = scheduler::jobs(None, &*self.options.backend(&environment())?).await;
        let tests = scheduler::side_by_side(samples::broken().into_iter(), jobs, async |sample| {
            (self.test(&sample).await, sample)
        });
        let mut tests = std::pin::pin!(tests);
        // Every run is waited for, so that its container is gone.
        let mut refusal = None;
        while let Some((outcome, sample)) = tests.next().await {
            let twin = healthy.iter().find(|(is_web, ..)| *is_web == sample.is_web).map_or(&[][..], |it| &it.1);
            match outcome {
                Ok(outcome) => show(&sample, sample.doubt(&outcome.findings, twin), &mut doubted),
                Err(error) => refusal = refusal.or(Some(error)),
            }
        }
        refusal.map_or(Ok(()), Err)?;

        let environments = || healthy.iter().map(|(.., environment)| environment);
        let unproved =
            environments().flat_map(|it| &it.unproved).map(|(name, why)| format!("not proved: `{name}`: {why}"));
        let changes = environments().flat_map(|it| &it.host_changes).map(|change| format!("host changed: {change}"));
        crate::support::text::sorted(&unproved.chain(changes).collect::<Vec<_>>()).into_iter().for_each(say);
        say(format!("Reports: {}", self.folder.join("runs").display()));
        if doubted.is_empty() {
            say(format!("Every check can be trusted on DSH {}.", self.host));
            return Ok(Verdict::Passed);
        }
        say(format!("Wrong or missing verdicts on DSH {}: {}.", self.host, doubted.join(", ")));
        Ok(Verdict::Unsupported)
    }

    async fn test(&self, sample: &Sample) -> Result<Outcome, Diagnostic> {
        let interruption = || Code::RunInterrupted.because("the selftest was interrupted");
        if self.interrupted.is_cancelled() {
            return Err(interruption());
        }
        let plugin = self.folder.join("plugins").join(sample.name);
        let written = std::fs::create_dir_all(&plugin).and_then(|()| sample.files.extract(&plugin));
        written.map_err(|error| Diagnostic::no_storage(&plugin, &error))?;
        let options = Options {
            config: Some(plugin.join(FILE_NAME)),
            dsh: vec![self.host.clone()],
            case: sample.fault.map(|(stage, _)| stage),
            skip: sample.skip.clone(),
            output: Some(self.folder.join("runs").join(sample.name)),
            ..self.options.clone()
        };
        let plan = Plan { failed_proofs_since: self.started, ..Plan::new(options, environment())? };
        let emit = |event| {
            if let Event::Activity { text, .. } = event {
                say(format!("  {text}"));
            }
        };
        let completed = complete(&plan, &emit, &self.interrupted).await?;
        if completed.was_interrupted() {
            return Err(interruption());
        }
        completed.unsaved.map_or(Ok(completed.outcome), Err)
    }
}

fn show(sample: &Sample, doubt: Option<String>, doubted: &mut Vec<&str>) {
    let seen = sample.fault.map_or("passes".to_owned(), |(_, code)| format!("finds {}", code.as_str()));
    doubted.extend(doubt.is_some().then_some(sample.name));
    let status = if doubt.is_some() { "NOT TRUSTED" } else { "trusted" };
    say(format!("  {status:11}  {:11}  {}", sample.name, doubt.unwrap_or(seen)));
}
