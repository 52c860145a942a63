//! The checks of `doctor` that start containers, in the same way as a run does.

use std::time::Duration;

use super::{Chart, Checked};
use crate::gateway::Gateway;
use crate::lifecycle::DEFAULT_MEMORY_MIB;
use crate::report::evidence::Evidence;
use crate::sandbox::backend::docker::{ABILITIES, Engine, Purpose, tag};
use crate::sandbox::{Command, HostName, Sandbox};
use crate::support::diagnostic::{Code, Diagnostic, Severity};

const OLDEST_NODE: u32 = 22;
const COMMAND_WAIT: Duration = Duration::from_secs(60);
const TRIED_NAME: &str = "doctor.invalid";

pub(super) async fn check(engine: &Engine, image: &str, gateway: &Gateway, evidence: &Evidence, chart: &mut Chart) {
    let open = async |purpose| {
        let started = engine.start(image, purpose).await;
        let started = started.map_err(|it| if it.code == Code::EngineBaseImage { unfit_image(it.message) } else { it });
        Sandbox::open(started?, ABILITIES, gateway, evidence).await
    };
    match open(Purpose::Test { memory_mib: DEFAULT_MEMORY_MIB }).await {
        Ok(sandbox) => {
            chart.record("sandbox", programs(&sandbox).await);
            chart.record("limits", limits(&sandbox));
            let network = network(&sandbox).await;
            chart.record("network", sandbox.close_after(network).await);
        }
        Err(problem) => {
            chart.record("sandbox", Err(problem));
            chart.skip(&["limits", "network"], "a sandbox");
        }
    }
    let build = async {
        let sandbox = open(Purpose::Build).await?;
        let saved = save_image(engine, &sandbox).await;
        sandbox.close_after(saved).await
    };
    chart.record("host builds", build.await);
}

async fn programs(sandbox: &Sandbox) -> Checked {
    let node = sandbox.runtime.node.trim_start_matches('v');
    if node.split('.').next().and_then(|major| major.parse::<u32>().ok()).is_none_or(|major| major < OLDEST_NODE) {
        return Err(unfit_image(format!("the image has Node {node}")));
    }
    let script = r#"for disk; do cp /bin/true "$disk/true"; "$disk/true"; done"#;
    let places = &sandbox.places;
    run(sandbox, "run a program from its disks", &["sh", "-ec", script, "sh", &places.work, &places.temporary]).await?;
    run(sandbox, "run npm", &["npm", "--version"]).await.map_err(|problem| unfit_image(problem.message))?;
    // Only a plugin with a Git dependency needs it.
    let git = run(sandbox, "run Git", &["git", "--version"]).await;
    git.map_err(|problem| unfit_image(problem.message).with_severity(Severity::Warning))?;
    Ok(format!("the image starts a sandbox, with Node {node}, npm and Git"))
}

fn limits(sandbox: &Sandbox) -> Checked {
    match sandbox.handle.warnings() {
        [] => Ok("CPU, memory, swap and processes are limited".to_owned()),
        warnings => Err(Code::EngineFailed
            .because(warnings.join("\n"))
            .with_fix(
                "runs work all the same; for limits, a rootless engine needs cgroup v2 with delegated controllers",
            )
            .with_severity(Severity::Warning)),
    }
}

async fn network(sandbox: &Sandbox) -> Checked {
    // Any answer of the gateway will do. The registries have checks of their own.
    let script = "dns.lookup(process.argv[1], () => {}); fetch(process.argv[2]).then(answer => answer.text())";
    run(sandbox, "reach the gateway", &["node", "-e", script, TRIED_NAME, &sandbox.registry_url]).await?;
    if !sandbox.traffic.contacts().iter().any(|contact| contact.host == TRIED_NAME) {
        return Err(Code::EngineFailed
            .because("a lookup in the sandbox was not seen, so the network observer would miss hosts")
            .with_fix("use an engine that lets a container have 127.0.0.1 as its name server"));
    }
    Ok("the sandbox reaches the gateway, and its lookups are seen".to_owned())
}

async fn save_image(engine: &Engine, sandbox: &Sandbox) -> Checked {
    run(sandbox, "hand a file to another user", &["sh", "-ec", "touch /opt/doctor; chown 1:1 /opt/doctor"]).await?;
    let name = HostName { label: "doctor".to_owned(), key: format!("{:016x}", fastrand::u64(..)) };
    sandbox.handle.store(&name, "{}").await?;
    let saved = engine.image(&tag(&name)).await;
    engine.untag(&tag(&name)).await;
    if saved?.and_then(|image| image.facts).is_none() {
        return Err(Code::EngineFailed.because("the engine saves an image without its labels"));
    }
    Ok("a container can be changed and saved as an image".to_owned())
}

/// `purpose` completes "the sandbox cannot …".
async fn run(sandbox: &Sandbox, purpose: &str, argv: &[&str]) -> Result<(), Diagnostic> {
    let command = Command {
        argv: argv.iter().map(|word| (*word).to_owned()).collect(),
        cwd: sandbox.places.work.clone(),
        deadline: Some(COMMAND_WAIT),
        ..Command::default()
    };
    let ran = sandbox.run("doctor", &command).await?;
    if ran.exit.is_success() {
        return Ok(());
    }
    let message = format!("the sandbox cannot {purpose}: the command {}\n{}", ran.exit.describe(), ran.stderr);
    Err(Code::EngineFailed.because(message.trim_end()))
}

fn unfit_image(message: String) -> Diagnostic {
    let fix = format!("name a Debian image with Node {OLDEST_NODE} or later in --base-image or DSH_TEST_BASE_IMAGE");
    Code::EngineBaseImage.because(message).with_fix(fix)
}
