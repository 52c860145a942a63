//! Routes one of DSH's MCP rows through a cassette, in a copy of the file that defines it.

mod rewrite;

use std::path::Path;

pub use rewrite::{Rewrite, restore};

use crate::dsh::MCP_ROW_SETTINGS;
use crate::support::diagnostic::Diagnostic;
use crate::support::yaml::editable::{Content, Node};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Mode {
    /// Answer from the cassette, and never start the server
    Replay,
    /// Start the server, and add the session to the cassette
    Record,
    /// Answer from the cassette, and ask the server what it lacks
    Passthrough,
}

pub struct Routing<'a> {
    pub row: &'a str,
    pub mode: Mode,
    /// What the row is to run as `dsh-test`.
    pub program: &'a str,
    pub cassette: &'a str,
    /// Where a replay logs its requests. DSH keeps a server's exit code to itself.
    pub log: &'a str,
    /// For the recorder of an HTTP row, which runs apart from DSH.
    pub listen: &'a str,
}

pub struct Routed {
    /// The whole file, with the row changed.
    pub whole: String,
    /// A patch that changes only the row, for `dsh --patch`.
    pub overlay: String,
    /// The row as it was.
    pub original: String,
    /// Whether the row now needs `mcp record --http` to be running.
    pub needs_recorder: bool,
    pub server_name: Option<String>,
}

/// Errors call the source `path`.
pub fn route(source: &str, path: &Path, routing: &Routing<'_>) -> Result<Routed, Diagnostic> {
    let refuse = |cause: &str, fix: &str| Diagnostic::input(format!("{}: {cause}", path.display()), fix);
    let unreadable =
        |cause: &str| refuse(&format!("it cannot be read as YAML: {cause}"), "name a cordis.yml or a patch file");
    let mut root = Node::parse(source).map_err(|cause| unreadable(&cause))?;

    let (id, mut known, mut last) = (routing.row, Vec::new(), None);
    // A patch file may set one row's config several times, and each may hold the real command.
    visit_rows(&mut root, &mut |row| {
        let Some(config) = row.get("config").filter(|config| config.get("serverName").is_some()) else { return };
        let own_id = row.get("id").and_then(|it| Some(it.as_text()?.to_owned())).unwrap_or_default();
        if own_id == id {
            let routed = routed_config(&config, routing);
            let original = row.clone();
            routed.iter().for_each(|config| row.set("config", config.clone()));
            last = Some((original, routed));
        }
        known.push(own_id);
    });
    let Some((original, config)) = last else {
        let fix = match known.is_empty() {
            true => "name the file that gives the row its serverName; `dsh --dump-config` prints one".to_owned(),
            false => format!("pass --server-row with one of: {}", known.join(", ")),
        };
        return Err(refuse(&format!("no MCP row has the id {id}"), &fix));
    };
    let config = config.map_err(|(cause, fix)| refuse(&format!("the row {id} {cause}"), fix))?;
    let needs_recorder = config.get("url").is_some();
    let server_name = config.get("serverName").and_then(|name| Some(name.as_text()?.to_owned()));
    let patch = Content::Map(vec![(Node::word("id"), Node::text(id)), (Node::word("config"), config)]);
    let [overlay, original] = [patch.into(), original].map(|row| Node::from(Content::List(vec![row])).to_yaml());
    Ok(Routed { whole: root.to_yaml(), overlay, original, needs_recorder, server_name })
}

/// Rows may be inserted, and may be in groups.
fn visit_rows(node: &mut Node, visit: &mut dyn FnMut(&mut Node)) {
    visit(node);
    match &mut node.content {
        Content::List(items) => items.iter_mut().for_each(|item| visit_rows(item, visit)),
        Content::Map(pairs) => pairs.iter_mut().for_each(|(_, value)| visit_rows(value, visit)),
        Content::Scalar { .. } => {}
    }
}

/// The error is a cause and a fix.
fn routed_config(config: &Node, routing: &Routing<'_>) -> Result<Node, (&'static str, &'static str)> {
    let (mut routed, is_http) = (config.clone(), config.get("command").is_none());
    let Routing { cassette, log, .. } = *routing;
    let words = match routing.mode {
        Mode::Replay => vec!["mcp", "replay", cassette, "--log", log],
        Mode::Record if is_http => {
            routed.set("url", Node::text(&format!("http://{}{}", routing.listen, super::http::PATH)));
            return Ok(routed);
        }
        Mode::Passthrough if is_http => return Err(("is over HTTP, which has no passthrough", "use --mode record")),
        // DSH starts a server again when it dies, and that must not cost the session so far.
        Mode::Record => vec!["mcp", "record", "--mode", "append", "-o", cassette, "--"],
        Mode::Passthrough => vec!["mcp", "replay", cassette, "--log", log, "--on-miss", "passthrough", "--"],
    };
    let mut arguments: Vec<_> = words.into_iter().map(Node::text).collect();
    if routing.mode == Mode::Replay {
        let mut kept = config.members();
        kept.retain(|(key, _)| key.as_text().is_some_and(|key| MCP_ROW_SETTINGS.contains(&key)));
        routed = Content::Map(kept).into();
        routed.set("failOnStartupError", Node::word("true"));
        // A replay that is started again would give its answers a second time.
        routed.set("reconnect", Content::Map(vec![(Node::word("enabled"), Node::word("false"))]).into());
    } else {
        arguments.extend(config.get("command"));
        match config.get("args").map(|args| args.content) {
            Some(Content::List(own)) => arguments.extend(own),
            Some(_) => return Err(("has args that are not a list", "write them as a list, whose items may be !!js")),
            None => {}
        }
    }
    routed.set("transport", Node::word("stdio"));
    routed.set("command", Node::text(routing.program));
    routed.set("args", Content::List(arguments).into());
    Ok(routed)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = "\
- id: other
  disabled: !!js process.platform === 'win32'
- insert:
    - id: demo # runs real-server
      name: '@deepseek-ai/dsh-mcp-client'
      config:
        <<: { command: real-server }
        serverName: demo
        toolCallTimeoutMs: !!js 5 * 1000
        args: [--port, !!js process.env.PORT]
        env: { KEY: !!js process.env.KEY }
    - id: web
      config: { serverName: web, transport: streamable-http, url: 'https://real.invalid/', headers: { a: b } }
";

    fn routed(row: &str, mode: Mode) -> Result<Routed, Diagnostic> {
        let routing = Routing { row, mode, program: "dsh-test", cassette: "/c", log: "/l", listen: "127.0.0.1:1" };
        route(SOURCE, Path::new("cordis.yml"), &routing)
    }

    #[test]
    fn a_replay_row_keeps_its_name_and_nothing_of_the_real_server() {
        let Routed { whole, overlay, original, .. } = routed("demo", Mode::Replay).unwrap();
        assert!(!whole.contains("real-server") && !whole.contains("env.KEY") && original.contains("real-server"));
        assert!(whole.contains("  disabled: !!js process.platform === 'win32'\n") && whole.contains("real.invalid"));
        insta::assert_snapshot!(overlay, @r#"
        - id: "demo"
          config:
            serverName: demo
            toolCallTimeoutMs: !!js 5 * 1000
            failOnStartupError: true
            reconnect:
              enabled: false
            transport: stdio
            command: "dsh-test"
            args:
              - "mcp"
              - "replay"
              - "/c"
              - "--log"
              - "/l"
        "#);
        assert!(!routed("web", Mode::Replay).unwrap().whole.contains("real.invalid"));
    }

    #[test]
    fn the_other_modes_pass_the_real_command_on_as_arguments() {
        for mode in [Mode::Record, Mode::Passthrough] {
            let overlay = routed("demo", mode).unwrap().overlay;
            assert!(overlay.contains("- \"--\"\n      - real-server\n      - --port\n      - !!js process.env.PORT\n"));
            assert!(overlay.contains("KEY: !!js process.env.KEY"), "{overlay}");
        }
        assert!(routed("web", Mode::Record).unwrap().needs_recorder);
        assert!(routed("web", Mode::Passthrough).is_err());
        assert!(routed("other", Mode::Replay).err().unwrap().fix.ends_with("one of: demo, web"));
    }
}
