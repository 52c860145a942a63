//! A host's tools, served to the official MCP clients from the sandbox and from the bundle's row.

mod panels;
mod row;
mod sandbox;

use serde_json::{Value, json};

use crate::support::{Client, GENERATIONS, Package, agent, assert_contains, eventually, post, stdout_of, tool_names};

const TOKEN: &str = "not-a-real-token-0000";
const PING: &str = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;

/// Those of `@modelcontextprotocol/conformance` that call no tool by a fixed name.
const PLAIN_SCENARIOS: [&str; 5] =
    ["server-initialize", "ping", "tools-list", "server-sse-multiple-streams", "dns-rebinding-protection"];

const FIXTURE: &str = r#"
export const inject = ['tools', 'attachments']
const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=='
export function apply(ctx) {
  const add = (name, execute, more = {}) => ctx.tools.register({
    name, execute, description: 'A test fixture.', parameters: { type: 'object', properties: {} },
    output: { schema: { type: 'string' }, render: (_args, text) => [{ type: 'text', text }] }, ...more,
  })
  const calls = { begun: 0, cancelled: 0, grown: 0 }
  add('count', async () => `${calls.begun} begun, ${calls.cancelled} cancelled`)
  add('wait', (_args, { signal }) => new Promise(resolve => {
    calls.begun++
    signal.addEventListener('abort', () => resolve(String(calls.cancelled++)))
  }))
  add('grow', async () => add(`grown_${++calls.grown}`, async () => 'new') && `grown_${calls.grown}`)
  add('guarded', async () => 'approved')
  add('forbidden', async () => 'ran')
  const decisions = { guarded: { kind: 'ask' }, forbidden: { kind: 'deny', reason: 'the hook says no' } }
  ctx.on('tools/pre-execute', (call, next) => decisions[call.name] ?? next())
  for (let number = 0; number < 120; number++) add(`many_${number}`, async () => String(number))

  add('test_simple_text', async () => 'text')
  add('test_error_handling', async () => { throw new Error('it fails on purpose') })
  add('test_image_content', () => ctx.attachments.saveImage({ data: Buffer.from(PIXEL, 'base64'), mediaType: 'image/png' }), {
    output: { schema: { type: 'object' }, render: (_args, attachment) => [{ type: 'image', attachment }] },
  })
  const properties = { address: { $ref: '#/$defs/address' } }
  const parameters = { $schema: 'https://json-schema.org/draft/2020-12/schema', type: 'object', $defs: { address: { type: 'object' } }, properties, additionalProperties: false }
  add('json_schema_2020_12_tool', async () => '', { parameters })
}
"#;

fn fixture() -> Package {
    Package::plugin("fixture", FIXTURE)
}

#[track_caller]
fn assert_echoes_and_hides_the_denied(client: &mut Client) {
    let tools = client.greeting["tools"].clone();
    let names = tool_names(&tools);
    assert!(names.contains(&"dsh_read") && names.is_sorted(), "{names:?}");
    let echo = tools.as_array().unwrap().iter().find(|tool| tool["name"] == "dsh_case_echo").unwrap();
    assert_eq!(echo["inputSchema"]["required"], json!(["text"]));
    assert_eq!(client.text_of("dsh_case_echo", json!({ "text": "héllo 世界" })), "héllo 世界");
    let read = client.call("dsh_read", json!({ "file_path": "README.md" }))["result"].take();
    assert_contains(&read["content"].to_string(), "belongs to the user");
    assert_eq!(read["structuredContent"], Value::Null);

    let arguments = json!({ "command": "touch made", "description": "x", "file_path": "made", "content": "" });
    for name in ["dsh_bash", "dsh_write", "bash", "dsh_todo_write"] {
        assert!(!names.contains(&name), "{names:?}");
        assert_eq!(client.call(name, arguments.clone())["error"]["code"], -32602, "{name}");
    }
    assert_eq!(client.call("dsh_read", json!({ "file_path": "made" }))["result"]["isError"], true);
}

/// The server at `url` has the fixture's tools, under this prefix.
fn assert_changes_and_cancellations_arrive(url: &str, prefix: &str) {
    let name = |tool: &str| format!("{prefix}{tool}");
    for (earlier, generation) in GENERATIONS.into_iter().enumerate() {
        let (mut client, watcher) = (Client::connect(generation, &[url]), Client::connect(generation, &[url]));
        client.order(json!({ "do": "listen" }));
        let grown = name(&client.text_of(&name("grow"), json!({})));
        client.order(json!({ "do": "hear", "method": "notifications/tools/list_changed" }));
        assert!(tool_names(&client.order(json!({ "do": "list" }))).contains(&grown.as_str()));
        assert_eq!(client.text_of(&grown, json!({})), "new");

        let watcher = std::cell::RefCell::new(watcher);
        let await_count = |cancelled: usize| {
            let wanted = format!("{} begun, {cancelled} cancelled", earlier + 1);
            eventually(&wanted, || watcher.borrow_mut().text_of(&name("count"), json!({})) == wanted);
        };
        client.begin_call(&name("wait"), json!({}));
        await_count(earlier);
        client.peer.send(json!({ "do": "cancel" }));
        await_count(earlier + 1);
    }
}

#[track_caller]
fn assert_fails_with(outcome: &Value, cause: &str) {
    assert_eq!(outcome["result"]["isError"], true, "{outcome:#}");
    assert_contains(&outcome["result"]["content"].to_string(), cause);
}

fn assert_strangers_are_refused(url: &str) {
    for header in [("Origin", "https://page.invalid"), ("Host", "page.invalid")] {
        assert_eq!(post(url, &[header], PING).0, 403, "{header:?}");
    }
    assert_eq!(post(url, &[], " ".repeat(4 << 20) + PING).0, 413);
}

fn assert_conforms(url: &str, scenarios: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    for scenario in scenarios {
        let mut command = agent("node_modules/@modelcontextprotocol/conformance/dist/index.js");
        let said = stdout_of(command.args(["server", "--url", url, "--scenario", scenario]).current_dir(&folder));
        assert!(said.contains(", 0 failed, 0 warnings") && !said.contains("Passed: 0/"), "{scenario}:\n{said}");
    }
}
