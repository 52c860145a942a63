//! report.html in a real browser, and report.sarif.

use std::fs;

use serde_json::{Value, json};

use crate::support::{DshTest, HOST, Package, Run, assert_contains, run_in_host_image, tool};

const MARKUP: &str = r#"</pre><script>alert(1)</script><img src="http://markup.invalid/" onerror="alert(2)">"#;

/// Leaves one of each thing that the page lists.
const UNTIDY: &str = r#"
import fs from 'node:fs'
import os from 'node:os'
import { spawn } from 'node:child_process'
fs.writeFileSync(`${os.homedir()}/<b>left`, '')
fs.writeFileSync(`${os.homedir()}/kept`, '')
spawn('node', ['-e', 'require("net").createServer().listen(45871)'], { detached: true, stdio: 'ignore' }).unref()
fetch('https://home.invalid/').catch(() => {})
"#;

/// What Chromium makes of the page, in a container that holds that one file of the run and has no network.
fn view(run: &Run) -> Value {
    const SCRIPT: &str = "tests/lifecycle/adoption/html.mjs";
    let page = ("report.html", fs::read(run.output.join("report.html")).unwrap());
    run_in_host_image(run, &format!("{SCRIPT} report.html"), &["docker", SCRIPT], &[page])
}

#[test]
#[ignore = "long tier"]
fn the_page_stands_alone_in_chromium_and_shows_plugin_text_as_text() {
    let body = format!("console.log('x'.repeat(2e6)); console.log('{MARKUP}'); throw new Error('{MARKUP}')");
    let plugin = Package::plugin("fixture", &tool(UNTIDY, &body))
        .manifest(json!({
            "exports": { ".": "./index.js", "./client": "./client.js", "./package.json": "./package.json" },
            "dsh": { "bundle": { "patch": "./cordis.patch.yml" }, "client": { "platform": "web" } },
        }))
        .file("client.js", "window.__ModuleLoader__.load({ id: 'fixture', factory: () => ({ apply() {} }) })")
        .scenario("exercise: [{ tool: fixture_tool }]\nexpect: { keeps: ['~/kept'] }")
        .write();
    let run = plugin.dsh_test().cheap().case("uninstall").run();
    run.assert_exit(1);

    let page = view(&run);

    assert_eq!(page["faults"], json!([]));
    assert_eq!(page["requests"], json!(["file:///view/report.html"]));
    assert_eq!(page["obeysInjectedScript"], false);
    assert_eq!(page["brokenAnchors"], json!([]));
    // The start screen and Settings.
    assert_eq!(page["imageWidths"], json!([1280, 1280]));
    assert_eq!(page["title"], "fixture 1.0.0: failed · dsh-test");
    assert_eq!(page["texts"]["reproduce"], run.report()["reproductionCommand"]);
    for (id, part) in [
        ("findings", MARKUP),
        ("findings", run.finding("residue.process").fix.as_str()),
        ("stage-exercise", MARKUP),
        ("inventory", "fixture_tool"),
        ("files", "~/<b>left"),
        ("files", "~/kept declared"),
        ("processes", "createServer"),
        ("ports", "tcp 45871"),
        ("network", "home.invalid"),
        ("logs", "MB left out"),
        ("logs", MARKUP),
    ] {
        assert_contains(page["texts"][id].as_str().expect(id), part);
    }
    assert!(run.read("report.html").len() < 1 << 20);
    for look in page["looks"].as_array().unwrap() {
        assert_eq!(look["isDark"], look["scheme"] == "dark", "{look}");
        assert_eq!(look["scrollsSideways"], false, "{look}");
        assert!(look["lowestContrast"].as_f64().unwrap() >= 4.5, "{look}");
    }
}

#[test]
#[ignore = "long tier"]
fn sarif_names_the_line_that_threw_from_the_root_of_the_repository() {
    let plugin = Package::plugin("fixture", "export { apply } from './lib/a b.js'");
    let plugin = plugin.file("lib/a b.js", "export function apply() {\n  throw new Error('no')\n}").write();
    let checkout = tempfile::tempdir().unwrap();
    let folder = checkout.path().join("packages/plugin");
    [".git", "packages"].iter().for_each(|name| fs::create_dir(checkout.path().join(name)).unwrap());
    fs::rename(plugin.path(), &folder).unwrap();

    let run = DshTest::new().cwd(folder).args([".", "--dsh", HOST]).case("boot").run();

    let location = &run.assert_exit(1).json("findings.json")["findings"][0]["location"];
    assert_eq!(json!([location["file"], location["line"], location["column"]]), json!(["lib/a b.js", 2, 9]));
    let result = &run.json("report.sarif")["runs"][0]["results"][0];
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(
        json!([result["ruleId"], place["artifactLocation"]["uri"], place["region"]["startLine"]]),
        json!(["boot.row-failed", "packages/plugin/lib/a%20b.js", 2])
    );
}
