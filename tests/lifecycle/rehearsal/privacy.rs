//! The home is only read, and its secrets stay in it.

use super::{PLAIN, cause, plugin, table};
use crate::support::{HOST, Package, Run, UserHome, assert_contains, files_under};

/// Every planted secret holds it, and the plugin below has it only backwards.
const PLANTED: &str = "Zq7planted4Kx";

/// Fails if the secret is anywhere in the sandbox, or if a search finds none of what it is configured to `expect`.
fn searcher() -> Package {
    let backwards: String = PLANTED.chars().rev().collect();
    let code = format!(
        r#"import {{ readdirSync, readFileSync }} from 'node:fs'
import {{ gunzipSync, zstdDecompressSync }} from 'node:zlib'
const frames = bytes => bytes.toString('latin1').split(/(?=\x28\xb5\x2f\xfd)/).map(it => zstdDecompressSync(Buffer.from(it, 'latin1')))
const unpack = (path, bytes) => path.endsWith('.tgz') ? gunzipSync(bytes) : path.endsWith('.zstd') ? Buffer.concat(frames(bytes)) : bytes
const walk = folder => readdirSync(folder, {{ withFileTypes: true }}).flatMap(it => it.isDirectory() ? walk(`${{folder}}/${{it.name}}`) : it.isFile() ? [`${{folder}}/${{it.name}}`] : [])
export function apply(ctx, config) {{
  const texts = [['the environment', JSON.stringify(process.env)]]
  for (const path of ['/work', '/tmp'].flatMap(walk)) texts.push([path, unpack(path, readFileSync(path)).toString()])
  const holders = backwards => texts.filter(([, text]) => text.includes([...backwards].reverse().join(''))).map(([path]) => path)
  if (holders('{backwards}').length > 0) throw new Error(`it has leaked into ${{holders('{backwards}')}}`)
  for (const wanted of config.expect) if (holders(wanted).length === 0) throw new Error(`the search is blind to ${{wanted}}`)
}}"#
    );
    Package::plugin("searcher", &code)
}

/// `expected` are words, each written backwards, that must be in the sandbox.
fn home_with_secrets(expected: &str) -> UserHome {
    let home = UserHome::new();
    let linked = plugin("linked", &format!("ctx.logger.info('copied-{PLANTED}-1')"))
        .file(".env", &format!("A_TOKEN={PLANTED}-2\n"));
    home.install(HOST, PLAIN, &[home.folder(&linked), home.tarball(&searcher())]);
    home.write(".dsh/.credentials.yaml", format!("DEEPSEEK_API_KEY: copied-{PLANTED}-1\n"));
    home.write(".dsh/.env", format!("ANYTHING={PLANTED}-3\n"));
    home.write(".dsh/profiles/work/.npmrc", format!("//registry.invalid/:_authToken={PLANTED}-4\n"));
    let patch = format!(
        "# was {PLANTED}-5\n- id: linked\n  config:\n    colour: mauve\n    apiKey: {PLANTED}-6\n    spare: {PLANTED}-6\n    args: [--token, {PLANTED}-7]
    url: https://me:{PLANTED}-8@a.invalid/\n    password: !!js process.env.P ?? '{PLANTED}-9'\n- id: searcher\n  config: {{ expect: [{expected}] }}\n"
    );
    home.write(".dsh/cordis.patch.yml", patch);
    home.write(
        ".dsh/notes/state.json",
        format!(r#"{{ "note": "buy oats", "login": {{ "accessToken": "{PLANTED}" }} }}"#),
    );
    home
}

#[track_caller]
fn assert_shows_no_secret(run: &Run) {
    let files =
        files_under(&run.output).into_iter().map(|(path, bytes)| (path, String::from_utf8_lossy(&bytes).into_owned()));
    let holders = files.chain([("the terminal".to_owned(), run.terminal())]).filter(|(_, text)| text.contains(PLANTED));
    assert_eq!(holders.map(|(path, _)| path).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn no_secret_enters_and_the_home_stays_the_same_even_through_an_interruption() {
    let home = home_with_secrets("evuam");
    let untouched = home.snapshot();
    let run = home.rehearse(HOST).run();
    assert_eq!(table(run.assert_clean()), ["linked: works, works, -", "searcher: works, works, -"]);
    assert_shows_no_secret(run.assert_says("secret files of linked stay out of the sandbox: .env"));
    assert!(home.snapshot() == untouched, "the home has changed");

    let mut running = home.rehearse(HOST).spawn();
    running.await_line("trial 1");
    running.signal("INT");
    let run = running.finish();
    assert_shows_no_secret(run.assert_exit(3).assert_says("the run was interrupted"));
    assert!(home.snapshot() == untouched, "the home has changed");
}

#[test]
#[ignore = "long tier"]
fn data_enters_only_when_asked_and_then_its_sessions_are_opened() {
    let home = home_with_secrets("stao, ymmut");
    // With no model the turn fails, and its session is stored all the same.
    let turn = format!(
        "DEEPSEEK_BASE_URL=http://127.0.0.1:1 timeout 20 dsh --profile headless 'tummy copied-{PLANTED}-1' || true"
    );
    home.shell(HOST, &format!("chmod 600 .dsh/.credentials.yaml; mkdir project; cd project; {turn}"));
    let without = home.rehearse(HOST).args(["--profile", PLAIN]).run();
    assert_contains(&cause(without.assert_exit(1), "searcher"), "the search is blind to stao");

    let untouched = home.snapshot();
    let run = home.rehearse(HOST).args(["--profile", PLAIN, "--with-data"]).run();
    assert_eq!(table(run.assert_clean())[1..], ["searcher: works, works, -", "1 stored session: works, works, -"]);
    assert_shows_no_secret(&run);
    assert!(home.snapshot() == untouched, "the home has changed");

    let upgraded =
        home.rehearse(HOST).args(["--profile", PLAIN, "--with-data", "--dsh", crate::support::PYPI_HOST]).run();
    assert_eq!(table(upgraded.assert_exit(4))[2], "1 stored session: works, broken, -");
    assert_eq!(upgraded.codes(), ["host.upgrade-sessions"]);
}
