//! A rehearsal of a sound profile, against one plugin's default run.

use std::fs;
use std::path::Path;

use serde_json::{Map, json};

use crate::common::median;
use crate::measure::{HOST, product, time};
use crate::{print_row, scenario, seconds};

const PLUGINS: usize = 20;

pub fn measure(rounds: usize) {
    let home = tempfile::tempdir().unwrap();
    write_profile(&home.path().join("profiles/web"));
    let added = scenario("client-ok");
    let rehearse = |change: &[&str]| {
        time(
            &[&["rehearse", "--home", home.path().to_str().unwrap(), "--installed-dsh", HOST], change].concat(),
            &[],
            0,
        )
    };
    // The first measures the control.
    rehearse(&[]);
    let [mut one, mut unchanged, mut changed] = [(); 3].map(|()| Vec::new());
    for _ in 0..rounds {
        one.push(product(&scenario("echo-tool"), &[], &[], 0));
        unchanged.push(rehearse(&[]));
        changed.push(rehearse(&["--add", added.to_str().unwrap()]));
    }
    let against = Some((median(&seconds(&one)), "one plugin"));
    print_row("One plugin's default run", &one, None);
    print_row(&format!("`rehearse` of {PLUGINS} plugins"), &unchanged, against);
    print_row("The same with `--add`", &changed, against);
}

/// Copies of echo-tool, each under names of its own, laid out as `dsh plugin add` of their tarballs leaves them.
fn write_profile(profile: &Path) {
    let (mut bundles, mut dependencies) =
        (vec![json!("@deepseek-ai/dsh-base"), json!("@deepseek-ai/dsh-web-app")], Map::new());
    for number in 0..PLUGINS {
        let name = format!("echo-{number}");
        let folder = profile.join("node_modules").join(&name);
        fs::create_dir_all(&folder).unwrap();
        for file in ["package.json", "index.js", "cordis.patch.yml"] {
            let text = fs::read_to_string(scenario("echo-tool").join(file)).unwrap().replace("case-echo-tool", &name);
            let text =
                text.replace("case_echo", &format!("echo_{number}")).replace("caseEcho", &format!("echo{number}"));
            fs::write(folder.join(file), text).unwrap();
        }
        dependencies.insert(name.clone(), json!(format!("file:{name}.tgz")));
        bundles.push(json!(name));
    }
    let manifest = json!({ "name": "dsh-profile-web", "dependencies": dependencies, "dsh": { "profile": { "bundles": bundles } } });
    fs::write(profile.join("package.json"), manifest.to_string()).unwrap();
    fs::write(profile.join("pnpm-workspace.yaml"), "nodeLinker: hoisted\nautoInstallPeers: false\n").unwrap();
}
