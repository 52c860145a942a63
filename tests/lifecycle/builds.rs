//! Builds that are kept from one run for the next.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{DshTest, Package, Plugin, Registry, Run};

const BUILD: &str = "import fs from 'node:fs'
const text = path => (fs.existsSync(path) ? fs.readFileSync(path, 'utf8') : '')
const folder = `node_modules/${process.env.BUILDER}`
const parts = [`${folder}/index.js`, `${folder}/generated.js`, 'src/index.js', 'local/extra.js', '.env'].map(text)
fs.mkdirSync('lib', { recursive: true })
fs.writeFileSync('lib/index.js', parts.join('\\n'))";

/// A plugin whose build reads its source, a locked dependency and a file that Git ignores. The dependency's
/// install script reads a file of the project.
struct Project {
    plugin: Plugin,
    registry: Registry,
    builders: Vec<Package>,
}

impl Project {
    /// `script` is the one that builds.
    fn new(script: &str) -> Self {
        let registry = Registry::start();
        let name = registry.name("builder");
        let builder = |(version, code)| {
            let scripts = json!({ "postinstall": "cp \"$INIT_CWD/schema/schema.js\" generated.js" });
            Package::library(&name, code).manifest(json!({ "version": version, "scripts": scripts }))
        };
        let builders =
            Vec::from([("1.0.0", "// first"), ("1.1.0", "// second"), ("1.2.0", "import './gone.js'")].map(builder));
        builders.iter().for_each(|builder| registry.publish(builder));
        let fields = json!({
            "main": "lib/index.js", "files": ["lib", "cordis.patch.yml"],
            "scripts": { script: "node build.js" }, "devDependencies": { &name: "^1.0.0" },
        });
        let plugin = Package::plugin("fixture", "")
            .manifest(fields)
            .file("build.js", &BUILD.replace("${process.env.BUILDER}", &name))
            .file("src/index.js", "export function apply() {}")
            .file("schema/schema.js", "")
            .file("local/extra.js", "")
            .file(".gitignore", "local\n.env\n")
            .scenario("");
        let project = Self { plugin: plugin.write(), registry, builders };
        project.lock(0);
        project
    }

    fn write(&self, path: &str, text: impl AsRef<[u8]>) {
        fs::write(self.plugin.path().join(path), text).unwrap();
    }

    fn lock(&self, index: usize) {
        let (name, builder) = (self.registry.name("builder"), &self.builders[index]);
        let entry = json!({
            "version": builder.manifest["version"], "integrity": builder.integrity(), "dev": true, "hasInstallScript": true,
        });
        let packages = json!({ "": { "devDependencies": { &name: "^1.0.0" } }, format!("node_modules/{name}"): entry });
        self.write("package-lock.json", json!({ "lockfileVersion": 3, "packages": packages }).to_string());
    }

    fn command(&self) -> DshTest {
        self.plugin.dsh_test().registry(&self.registry).case("package")
    }
}

/// What a run says that it has reused.
fn reused(run: &Run) -> String {
    let all = run.report()["environment"]["reused"].take();
    all[0].as_str().unwrap_or_default().trim_end_matches(" of fixture@1.0.0").to_owned()
}

/// The same tarball leads to the same verdict in the later stages.
fn result(run: &Run) -> (Option<i32>, Vec<String>, Value) {
    (run.code, run.codes(), run.report()["environment"]["tarballDigest"].take())
}

#[test]
#[ignore = "long tier"]
fn after_any_edit_a_cached_run_ends_as_a_fresh_one_does() {
    let rounds = std::env::var("DSH_TEST_EDITS").map_or(12, |count| count.parse().unwrap());
    let (project, mut random) = (Project::new("prepack"), fastrand::Rng::with_seed(18));
    let head = fs::read_to_string(project.plugin.path().join("dsh-testkit.yaml")).unwrap();
    let (mut kinds, mut seen) = (Vec::new(), Vec::new());
    project.command().run().assert_exit(0);
    for round in 0..rounds {
        // Each kind of edit comes once before any comes again.
        if kinds.is_empty() {
            kinds = Vec::from_iter(0..8);
            random.shuffle(&mut kinds);
        }
        let code = ["// harmless", "// harmless too", "import './absent.js'"][random.usize(..3)];
        let (kind, code) = (kinds.pop().unwrap(), format!("{code}\n// {}", random.u8(..3)));
        match kind {
            0 => project.write("src/index.js", format!("export function apply() {{}}\n{code}")),
            1 => project.lock(random.usize(..3)),
            2 => project.write("dsh-testkit.yaml", format!("{head}# {round}")),
            3 => project.write(
                "dsh-testkit.yaml",
                head.replace("source: .", &format!("source: .\n  build: echo //{round} >>src/index.js")),
            ),
            4 => project.write("local/extra.js", code),
            5 => project.write(".env", code),
            6 => project.write("schema/schema.js", code),
            _ => {}
        }
        let (cached, fresh) = (project.command().run(), project.command().arg("--no-cache").run());
        assert_eq!(result(&cached), result(&fresh), "after edit {round}, of kind {kind}:\n{}", cached.terminal());
        assert_eq!(reused(&fresh), "");
        seen.extend([reused(&cached), format!("exit {}", cached.code.unwrap())]);
    }
    for case in ["the tarball", "the build dependencies", "", "exit 0", "exit 1"] {
        assert!(seen.iter().any(|it| it == case), "no edit led to {case:?}: {seen:?}");
    }
}

/// Turns a byte over in each file of the cache's builds that has this ending.
fn damage(cache: &Path, ending: &str) {
    let files = walkdir::WalkDir::new(cache.join("builds")).into_iter().map(|entry| entry.unwrap().into_path());
    let files: Vec<_> = files.filter(|path| path.extension().is_some_and(|it| it == ending)).collect();
    assert!(!files.is_empty(), "the cache has no {ending} file");
    for path in files {
        let (mut bytes, time) = (fs::read(&path).unwrap(), path.metadata().unwrap().modified().unwrap());
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        fs::write(&path, bytes).unwrap();
        fs::File::options().write(true).open(&path).unwrap().set_modified(time).unwrap();
    }
}

#[test]
#[ignore = "long tier"]
fn a_damaged_entry_is_built_again_and_no_other_project_gets_one() {
    let (project, cache) = (Project::new("prepare"), tempfile::tempdir().unwrap());
    let run = |command: DshTest| {
        let run = command.env("DSH_TEST_CACHE_DIR", cache.path()).run();
        (reused(run.assert_clean()), result(&run))
    };
    let (_, first) = run(project.command());
    let steps: [(&[&str], &str); 4] =
        [(&[], "the tarball"), (&["tgz"], "the build dependencies"), (&["tgz", "tar"], ""), (&["json"], "")];
    for (endings, expected) in steps {
        endings.iter().for_each(|ending| damage(cache.path(), ending));
        assert_eq!(run(project.command()), (expected.to_owned(), first.clone()), "after damage to {endings:?}");
    }

    let twin = tempfile::tempdir().unwrap();
    crate::support::stdout_of(
        std::process::Command::new("cp").arg("-a").arg(project.plugin.path().join(".")).arg(twin.path()),
    );
    assert_eq!(run(DshTest::new().arg(twin.path()).registry(&project.registry).case("package")).0, "");
}

fn times_packed(run: &Run) -> usize {
    crate::support::files_under(&run.output).keys().filter(|path| path.ends_with("-pack.stdout.log")).count()
}

#[test]
fn repeats_and_scenarios_pack_once_and_the_full_suite_each_time() {
    let plugin = Package::plugin("fixture", "export function apply() {}").scenario("");
    let plugin = plugin.file("other.dsh-test.yaml", "extends: dsh-testkit.yaml\nname: other").write();
    let run = |flags: &[&str]| times_packed(plugin.dsh_test().case("package").args(flags).run().assert_exit(0));
    assert_eq!(run(&["--all", "--repeat", "2", "--no-cache"]), 1);
    assert_eq!([run(&[]), run(&[])], [1, 0], "--no-cache has kept nothing");
    assert_eq!(run(&["--suite", "full"]), 5);
}

#[test]
#[ignore = "long tier"]
fn a_build_that_a_check_would_notice_is_not_kept() {
    for script in ["echo $DSH_TESTKIT_CANARY", "echo $DSH_TESTKIT_CANARY >baked.txt", "touch /tmp/left"] {
        let plugin = Package::plugin("fixture", "export function apply() {}");
        let plugin = plugin.manifest(json!({ "scripts": { "prepack": script } })).write();
        let runs = [(); 2].map(|()| plugin.dsh_test().case("package").run());
        assert_eq!((times_packed(&runs[1]), runs[1].codes()), (1, runs[0].codes()), "{script}");
    }
}
