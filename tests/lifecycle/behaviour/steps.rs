//! Steps and mocks, in the ways that depwatch does not use them.

use super::tests_of;
use crate::support::{HOST, PYPI_HOST, Package, assert_contains, tool};

const FETCHES: &str = "import { execFile } from 'node:child_process'
import { get } from 'node:https'
import { text } from 'node:stream/consumers'
import { promisify } from 'node:util'
export const inject = ['tools', 'webServer']
const clients = {
  fetch: async url => (await fetch(url)).text(),
  https: url => new Promise((done, fail) => get(url, response => done(text(response))).on('error', fail)),
  child: async url => (await promisify(execFile)('node', ['-e', `fetch('${url}').then(it => it.text()).then(console.log)`])).stdout.trim(),
}
export function apply(ctx) {
  ctx.tools.register({
    name: 'get',
    description: 'Gets a URL.',
    parameters: { type: 'object', properties: { client: { type: 'string' }, url: { type: 'string' } } },
    output: { schema: { type: 'string' }, render: (_args, text) => [{ type: 'text', text }] },
    execute: ({ client = 'fetch', url }) => clients[client](url),
  })
  const page = `<input placeholder=Word><button onclick=\"fetch('https://api.invalid/word').then(it => it.text()).then(it => { word.textContent = it })\">Ask</button><p id=word>`
  ctx.effect(() => ctx.webServer.register({ kind: 'exact', path: '/own', handler: (_, response) => response.writeHead(200, { 'content-type': 'text/html' }).end(page) }))
}";

const HOSTILE: &str = "<img src=x onerror=alert(1)> ${HOME} (a+ ::error::b";

#[test]
#[ignore = "long tier"]
fn every_client_reaches_a_mock_and_its_text_stays_text() {
    let scenario = format!(
        r#"
mocks:
  - host: api.invalid
    routes:
      - {{ path: /word, reply: {{ text: '{HOSTILE}', headers: {{ access-control-allow-origin: '*' }} }} }}
tests:
  - name: clients
    steps:
      - {{ tool: get, arguments: {{ url: 'http://api.invalid/word' }}, capture: {{ word: {{ matches: '.+' }} }} }}
      - {{ tool: get, arguments: {{ url: 'https://api.invalid/word', client: https }}, expect: {{ matches: '^${{word}}$' }} }}
      - {{ tool: get, arguments: {{ url: 'https://api.invalid/word', client: child }}, expect: {{ equals: '${{word}}' }} }}
      - open: /own
      - fill: {{ Word: '${{word}}' }}
      - click: Ask
      - see: '${{word}}'
      - see: {{ selector: img, count: 0 }}
      - {{ say: '${{word}}', model: [{{ text: Noted }}], sent: {{ contains: '${{word}}' }} }}
      - open: session
      - see: Noted
      - {{ see: 'not ${{word}}', timeoutMs: 100 }}
  - name: own mocks come first
    mocks: [{{ host: api.invalid, routes: [{{ path: /word, times: 1, reply: {{ text: once }} }}] }}]
    steps:
      - {{ tool: get, arguments: {{ url: 'https://api.invalid/word' }}, expect: {{ equals: once }} }}
      - {{ tool: get, arguments: {{ url: 'https://api.invalid/word' }}, expect: {{ absent: once }} }}
  - name: a miss fails its step
    steps: [{{ tool: get, arguments: {{ url: 'https://api.invalid/words' }} }}]
  - name: another host is blocked
    steps: [{{ tool: get, arguments: {{ url: 'https://other.invalid/' }} }}]"#
    );
    let plugin = Package::plugin("fixture", FETCHES).scenario(&scenario).write();
    for host in [HOST, PYPI_HOST] {
        let run =
            crate::support::DshTest::new().arg(plugin.path()).args(["--dsh", host]).cheap().case("exercise").run();
        let expected = [
            "failed clients",
            "passed own mocks come first",
            "failed a miss fails its step",
            "failed another host is blocked",
        ];
        assert_eq!(tests_of(run.assert_exit(1)), expected, "{}", run.terminal());
        assert_contains(&run.finding("browser.element-missing").message, &format!("not {HOSTILE}"));
        assert_contains(&run.finding("mock.unmatched").message, "the nearest is /word");
        assert_contains(&run.finding("exercise.failed").message, "tried to reach other.invalid");
        let page = run.read("report.html");
        ["&lt;img src=x", "Conversation", "The page when it failed"].iter().for_each(|it| assert_contains(&page, it));
        assert!(!page.contains("<img src=x"));
    }
}

#[test]
fn a_test_sees_nothing_of_the_exercises_or_of_another_test() {
    let prelude = "import { spawn } from 'node:child_process'
import { appendFileSync, readFileSync } from 'node:fs'
const [file, hidden] = [`${process.env.HOME}/marks`, '/dev/shm/marks']";
    let code = tool(
        prelude,
        "for (const path of [file, hidden]) appendFileSync(path, 'x')
        spawn('sh', ['-c', 'while sleep 0.2; do [ -e $0 ] || printf late >> $1; done', hidden, file], { detached: true, stdio: 'ignore' }).unref()
        return readFileSync(file, 'utf8') + readFileSync(hidden, 'utf8').slice(1)",
    );
    let scenario = "
exercise: [{ tool: fixture_tool }]
expect: { keeps: [~/marks] }
tests:
  - { name: fresh, steps: [{ tool: fixture_tool, expect: { equals: x } }] }
  - { name: seeded, files: { ~/marks: a }, steps: [{ tool: fixture_tool }, { file: ~/marks, expect: { equals: ax } }] }
  - { name: wrong, steps: [{ tool: fixture_tool, expect: { equals: xx } }, { tool: fixture_tool }] }";
    let plugin = Package::plugin("fixture", &code).scenario(scenario).write();
    // With one job, each test gets the sandbox of the one before it.
    let run = plugin.dsh_test().cheap().case("exercise").args(["--jobs", "1"]).run();
    assert_eq!(tests_of(run.assert_exit(1)), ["passed fresh", "passed seeded", "failed wrong"]);
    assert_eq!(run.json("evidence/exercise-test-03.json")["steps"][1]["status"], "skipped");
    assert_contains(&run.finding("exercise.mismatch").message, "it returned: x");
    run.assert_says("dsh-testkit.yaml:13:");
}

#[test]
fn mocks_are_never_left_out_in_silence() {
    let plugin = Package::plugin("fixture", "").scenario("mocks: [{ host: api.invalid, routes: [] }]").write();
    plugin.dsh_test().args(["--runner", "local", "--unsafe-local"]).run().assert_exit(4).finding("mock.unavailable");
}
