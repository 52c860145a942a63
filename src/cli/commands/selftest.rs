//! `dsh-test selftest`: takes the built-in plugins through a host, and says which checks can be trusted there.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use clap::Parser;
use futures_util::{StreamExt, stream};
use tokio_util::sync::CancellationToken;

use super::printing::say;
use crate::cli::args::{Arguments, DEFAULT_BASE_IMAGE};
use crate::cli::{Refusal, environment, request, run, runtime, signals};
use crate::evidence::{RunDir, unwritable};
use crate::finding::{Code, Severity};
use crate::lifecycle::{self, Request};
use crate::report::{Event, Outcome, StageId, Verdict};
use crate::scenario::{Dsh, FILE_NAME, HostOrigin};
use crate::selftest::{self, Sample};

const EXAMPLES: &str = "\
Examples:
  dsh-test selftest --dsh latest
  dsh-test selftest --dsh pypi:0.2.1-rc.2

Exit codes: 0 every verdict is right, 4 some are not, 2 invalid input, 3 the host could not be set up.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// The host: an exact version, a dist-tag, or pypi:VERSION
    #[arg(long, value_name = "VERSION", value_parser = Dsh::parse, default_value = "latest")]
    dsh: Dsh,
    /// A Debian image with Node, npm, git and a compiler
    #[arg(long, value_name = "IMAGE", env = "DSH_TEST_BASE_IMAGE", default_value = DEFAULT_BASE_IMAGE)]
    base_image: String,
    /// An empty or absent directory for the plugins and their reports [default: .dsh-testkit/selftest/<run id>]
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
}

struct Tester {
    host: Dsh,
    base_image: String,
    folder: PathBuf,
    started: SystemTime,
    interrupted: CancellationToken,
}

impl Options {
    pub fn run(self) -> Result<Verdict, Refusal> {
        let folder = self.output.unwrap_or_else(|| Path::new(".dsh-testkit/selftest").join(Request::new_id()));
        RunDir::check(&folder).map_err(Refusal::invalid)?;
        let (started, interrupted) = (SystemTime::now(), CancellationToken::new());
        let mut tester = Tester { host: self.dsh, base_image: self.base_image, folder, started, interrupted };
        let runtime = runtime()?;
        let verdict = runtime.block_on(tester.test_all());
        runtime.shutdown_background();
        verdict
    }
}

impl Tester {
    async fn test_all(&mut self) -> Result<Verdict, Refusal> {
        signals::watch(self.interrupted.clone()).map_err(Refusal::machine)?;
        say(format!("Testing dsh-test on DSH {}", self.host));
        let (mut healthy, mut doubted) = (Vec::new(), Vec::new());
        // One at a time, because each may have to build the host and measure its control.
        for sample in selftest::healthy() {
            let Outcome { report, findings } = self.test(&sample).await?;
            let no_host = findings.iter().find(|it| it.severity == Severity::Error && it.stage <= StageId::InstallDsh);
            if let Some(finding) = no_host.filter(|_| healthy.is_empty()) {
                let text = format!("no check can be tried: {}\nfix: {}", finding.message, finding.fix);
                return Err(Refusal { text, verdict: report.verdict });
            }
            // A tag could move between two plugins.
            if self.host.from == HostOrigin::Npm && !self.host.is_exact() {
                self.host.version = report.dsh.version;
                say(format!("  that is DSH {}", self.host));
            }
            show(&sample, sample.doubt(&findings, &[]), &mut doubted);
            healthy.push((sample.is_web, findings, report.environment));
        }

        let jobs = lifecycle::default_jobs(std::thread::available_parallelism().map_or(1, |cpus| cpus.get() as i64));
        let tests = stream::iter(selftest::broken()).map(async |sample| (self.test(&sample).await, sample));
        let mut tests = std::pin::pin!(tests.buffered(jobs));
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
        crate::host::sorted(&unproved.chain(changes).collect::<Vec<_>>()).into_iter().for_each(say);
        say(format!("Reports: {}", self.folder.join("runs").display()));
        if doubted.is_empty() {
            say(format!("Every check can be trusted on DSH {}.", self.host));
            return Ok(Verdict::Passed);
        }
        say(format!("Wrong or missing verdicts on DSH {}: {}.", self.host, doubted.join(", ")));
        Ok(Verdict::Unsupported)
    }

    async fn test(&self, sample: &Sample) -> Result<Outcome, Refusal> {
        let interruption = || Refusal::machine("the selftest was interrupted");
        if self.interrupted.is_cancelled() {
            return Err(interruption());
        }
        let plugin = self.folder.join("plugins").join(sample.name);
        let written = std::fs::create_dir_all(&plugin).and_then(|()| sample.files.extract(&plugin));
        written.map_err(|error| Refusal::machine(unwritable(&plugin, &error)))?;
        let arguments = Arguments {
            config: Some(plugin.join(FILE_NAME)),
            dsh: vec![self.host.clone()],
            case: sample.fault.map(|(stage, _)| stage),
            base_image: self.base_image.clone(),
            output: Some(self.folder.join("runs").join(sample.name)),
            ..Arguments::try_parse_from(["dsh-test"]).map_err(Refusal::invalid)?
        };
        let request = Request { failed_proofs_since: self.started, ..request::build(&arguments, environment())? };
        let directory = RunDir::create(request.output.clone()).map_err(Refusal::machine)?;
        let emit = |event| {
            if let Event::Activity { text, .. } = event {
                say(format!("  {text}"));
            }
        };
        let mut finished = lifecycle::run(&request, &emit, &self.interrupted).await.ok_or_else(interruption)?;
        run::save(&mut finished, directory, &request).1.map_or(Ok(()), |lost| Err(Refusal::machine(lost)))?;
        let was_cut_short = finished.outcome.findings.iter().any(|finding| finding.code == Code::RunInterrupted);
        if was_cut_short { Err(interruption()) } else { Ok(finished.outcome) }
    }
}

fn show(sample: &Sample, doubt: Option<String>, doubted: &mut Vec<&str>) {
    let seen = sample.fault.map_or("passes".to_owned(), |(_, code)| format!("finds {}", code.as_str()));
    doubted.extend(doubt.is_some().then_some(sample.name));
    let status = if doubt.is_some() { "NOT TRUSTED" } else { "trusted" };
    say(format!("  {status:11}  {:11}  {}", sample.name, doubt.unwrap_or(seen)));
}
