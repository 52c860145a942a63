//! The GitHub Action, by the real steps of action.yml.

mod gate;
mod job;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use self::job::{Job, action, copy};
use crate::support::{BINARY, HOST, assert_contains, docker, scenario, stdout_of};

const CHEAP: &str = "--skip linger,restart,toggle,turn,calls,routes,homes,crash,patches,idle";

/// A job whose workspace holds a copy of a scenario in `folder`.
fn job_on(name: &str, folder: &str, inputs: &[(&str, &str)]) -> Job {
    let job = Job::new(&[inputs, &[("plugin", folder)]].concat());
    copy(&scenario(name), &job.workspace().join(folder));
    job
}

fn without_engine(mut job: Job) -> Job {
    job.env.insert("DOCKER_HOST".into(), format!("unix://{}", job.path("no-engine").display()));
    job
}

fn write_script(path: &Path, body: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn no_expression_reaches_a_shell_line_and_every_action_is_pinned() {
    let pinned = regex::Regex::new("@[0-9a-f]{40}$").unwrap();
    for step in action()["runs"]["steps"].as_array().unwrap() {
        match step["run"].as_str() {
            Some(script) => assert!(!script.contains("${{"), "{script}"),
            None => assert!(pinned.is_match(step["uses"].as_str().unwrap()), "{step}"),
        }
    }
}

#[test]
fn a_healthy_plugin_passes_with_outputs_a_summary_and_an_artifact() {
    let folder = "it's $(touch obeyed) \"here\"";
    let inputs = [("dsh-version", HOST), ("args", CHEAP), ("args-json", r#"["--expect-tool", "case_echo"]"#)];
    let mut job = job_on("echo-tool", folder, &inputs);
    job.steps("binary", "check");
    assert!(!job.has_failed && !job.log.contains("::error"), "{}", job.log);
    assert_eq!(job.output("exit-code"), "0");
    assert!(!job.workspace().join("obeyed").exists());

    let directory = dunce::canonicalize(job.workspace().join(job.output("output"))).unwrap();
    assert_eq!(Path::new(&job.output("report")), directory.join("report.json"));
    let report: Value = serde_json::from_slice(&fs::read(job.output("report")).unwrap()).unwrap();
    assert_eq!(report["verdict"], "passed");
    assert_eq!(report["subject"]["input"], folder);
    assert_contains(report["reproductionCommand"].as_str().unwrap(), "--expect-tool case_echo --skip");
    assert_eq!(Path::new(&job.with("upload")["path"]), directory);
    assert_eq!(job.with("upload")["name"], job.output("artifact-name"));
    assert!(job.summary().starts_with("# dsh-test: passed"));
    assert_contains(&job.summary(), &job.output("artifact-name"));
    assert!(!job.ids().contains(&"check"), "by default nothing needs write permission");
}

#[test]
fn a_broken_plugin_fails_the_job_and_is_annotated_at_its_line() {
    let inputs = [
        ("args", "--case package"),
        ("output", "out/run"),
        ("artifact-name", "mine"),
        ("publish-junit-check", "true"),
        ("check-name", "My check"),
    ];
    let mut job = job_on("file-not-packed", "packages/plugin", &inputs);
    job.steps("binary", "check");
    assert!(job.has_failed);
    assert_eq!(["exit-code", "output", "artifact-name"].map(|name| job.output(name)), ["1", "out/run", "mine"]);
    assert_contains(
        &job.log,
        "\n::error title=dsh-test tarball.missing-import in package,file=packages/plugin/index.js,line=2::",
    );
    assert_contains(&job.summary(), "greeting.js");
    assert_eq!(job.with("upload")["name"], "mine");
    assert_eq!(job.with("check")["check_name"], "My check");
    assert!(Path::new(&job.with("check")["report_paths"]).is_file());
}

#[test]
fn bad_input_exits_2_and_uploads_nothing() {
    for (input, cause) in [
        (("args-json", "--strict"), "args-json is not a JSON array"),
        (("output", "plugin"), "is not empty"),
        (("config", "absent.yaml"), "absent.yaml"),
    ] {
        let mut job = without_engine(job_on("echo-tool", "plugin", &[input]));
        job.steps("binary", "save-host");
        assert!(job.has_failed);
        assert_eq!(job.ids(), ["binary", "plan"]);
        assert_eq!(["exit-code", "report"].map(|name| job.output(name)), ["2", ""]);
        assert_contains(job.log.lines().find(|line| line.starts_with("::error ")).expect(&job.log), cause);
        assert_contains(&job.summary(), cause);
    }
}

#[test]
fn without_an_engine_the_job_fails_as_unsupported_and_keeps_its_reports() {
    let mut job = without_engine(job_on("echo-tool", "plugin", &[]));
    job.steps("binary", "save-host");
    assert!(job.has_failed);
    assert_eq!(job.ids(), ["binary", "plan", "run", "upload"]);
    assert_eq!(job.output("exit-code"), "4");
    assert_contains(&job.log, "::error title=dsh-test engine.unavailable");
}

#[test]
fn several_hosts_are_summed_up_in_one_job() {
    let mut job = without_engine(job_on("echo-tool", "plugin", &[("dsh-version", HOST), ("args", "--dsh 1.2.3")]));
    job.steps("binary", "save-host");
    assert_eq!(job.output("exit-code"), "4");
    assert!(Path::new(&job.output("report")).is_file());
    assert_contains(&job.summary(), "| `1.2.3` | **unsupported** |");
    assert_contains(&job.log, "::on DSH 1.2.3, no Docker engine");
    assert_contains(&job.context["steps.plan.outputs.check-name"], &format!("on {HOST}, 1.2.3"));
}

#[test]
fn jobs_with_the_same_inputs_get_their_own_names_and_a_check_keeps_its_own() {
    let [first, again, sibling] = ["{\"node\":22}", "{\"node\":22}", "{\"node\":24}"].map(|matrix| {
        let mut job = without_engine(job_on("echo-tool", "plugin", &[("dsh-version", "pypi:0.2.1-rc.2")]));
        job.context.insert("toJSON(matrix)".into(), matrix.into());
        job.steps("binary", "plan");
        (job.output("output"), job.output("artifact-name"), job.context["steps.plan.outputs.check-name"].clone())
    });
    assert!(first.0 != again.0 && first.1 != again.1);
    assert!(first.1.starts_with("dsh-testkit-lifecycle-echo-tool-"), "{first:?}");
    assert!(first.2 == again.2 && first.2 != sibling.2);
}

#[test]
fn the_binary_is_the_projects_own_or_else_built_once() {
    let mut job = Job::new(&[]);
    // dsh-testkit's command, and a cargo that only installs the binary under test.
    write_script(&job.path("bin/dsh-test"), "echo 0.4.4");
    let install = r#"until [ "$1" = --root ]; do shift; done; mkdir -p "$2/bin"; cp "$0-product" "$2/bin/dsh-test""#;
    write_script(&job.path("bin/cargo"), install);
    write_script(&job.path("bin/cargo-product"), &format!(r#"exec '{BINARY}' "$@""#));
    job.env.insert("PATH".into(), format!("{}:{}", job.path("bin").display(), std::env::var("PATH").unwrap()));
    job.env.insert("DSH_TEST_BINARY".into(), String::new());
    let find = |job: &mut Job| {
        job.steps("binary", "save-binary");
        assert_contains(&stdout_of(Command::new(&job.context["steps.binary.outputs.path"]).arg("-V")), "dsh-test ");
    };

    find(&mut job);
    assert_eq!(job.ids(), ["binary", "restore-binary", "build", "save-binary"]);
    assert_contains(&job.log, "passing over");
    let mut job = job.start_afresh();
    find(&mut job);
    assert_eq!(job.ids(), ["binary", "restore-binary"]);

    let mut job = job.start_afresh();
    copy(&job.path("bin/cargo-product"), &job.workspace().join("node_modules/.bin/dsh-test"));
    find(&mut job);
    assert_eq!(job.ids(), ["binary"]);

    let mut job = job.start_afresh();
    job.env.insert("DSH_TEST_BINARY".into(), job.path("bin/dsh-test").display().to_string());
    job.steps("binary", "save-host");
    assert_eq!((job.ids(), job.output("exit-code").as_str()), (vec!["binary"], "3"));
    assert_contains(&job.log, "DSH_TEST_BINARY names");
}

/// An image of one small file. A real host would take a minute to export.
struct TinyImage(String);

impl TinyImage {
    fn new(name: String) -> Self {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut archive = tar::Builder::new(file.as_file());
        archive.append_path_with_name(scenario("echo-tool/index.js"), fastrand::u64(..).to_string()).unwrap();
        archive.finish().unwrap();
        docker(&["import", file.path().to_str().unwrap(), &name]);
        Self(name)
    }

    /// Empty if the engine does not have it.
    fn id(&self) -> String {
        docker(&["images", "--quiet", "--no-trunc", &self.0])
    }

    fn remove(&self) {
        let _ = Command::new("docker").args(["rmi", &self.0]).output();
    }
}

impl Drop for TinyImage {
    fn drop(&mut self) {
        self.remove();
    }
}

#[test]
fn a_built_host_reaches_the_next_job_and_a_useless_cache_does_no_harm() {
    let version = format!("0.0.0-test{}", fastrand::u32(..));
    let base_name = format!("dsh-test-fixture:{version}");
    let mut job = job_on("echo-tool", "plugin", &[("dsh-version", &version)]);
    job.env.insert("DSH_TEST_BASE_IMAGE".into(), base_name.clone());
    job.env.insert("DSH_TEST_CACHE_DIR".into(), job.path("temp/cache").display().to_string());
    let [control, package] = ["controls/a.json", "files/private"].map(|file| job.path("temp/cache").join(file));
    job.steps("binary", "load-host");
    assert_eq!(job.ids(), ["binary", "plan", "restore-host"]);

    // What the run would leave, beside the host of another version.
    let base = TinyImage::new(base_name.clone());
    let [host, other] = ["", "-rc.1"].map(|suffix| TinyImage::new(format!("dsh-test-host:npm-{version}{suffix}-0a1b")));
    let ids = [base.id(), host.id(), String::new()];
    [&control, &package].into_iter().for_each(|file| write_script(file, ""));
    job.context.insert("steps.run.outputs.built-host".into(), version);
    job.steps("export-host", "save-host");
    let entry = job.path("cache-service").join(&job.with("save-host")["key"]);
    let next = |job: Job| {
        let mut job = job.start_afresh();
        job.steps("binary", "load-host");
        assert!(!job.has_failed, "{}", job.log);
        job
    };

    let job = next(job);
    assert_eq!(job.ids(), ["binary", "plan"], "an engine that has the host downloads nothing");

    [&base, &host, &other].into_iter().for_each(TinyImage::remove);
    let job = next(job);
    assert_eq!([base.id(), host.id(), other.id()], ids, "{}", job.log);
    assert!(control.exists() && !package.exists());

    [&base, &host].into_iter().for_each(TinyImage::remove);
    let newer = TinyImage::new(base_name);
    let newer_id = newer.id();
    let job = next(job);
    assert_eq!([newer.id(), host.id()], [newer_id, String::new()], "the user's base image stays");

    newer.remove();
    fs::write(entry.join("0/images.tar"), "damaged").unwrap();
    assert_contains(&next(job).log, "::warning title=dsh-test::the host cache was not used");
}
