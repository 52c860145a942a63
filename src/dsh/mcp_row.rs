//! A row of DSH's MCP client.

use serde_json::{Value, json};
use serde_yaml::Value as Yaml;

use crate::plugin::parse_yaml;
use crate::support::text::sha256;

/// The settings that say nothing of how the server is reached. A patch replaces a row's whole config.
pub const MCP_ROW_SETTINGS: [&str; 2] = ["serverName", "toolCallTimeoutMs"];

/// The name that DSH registers a server's tool under.
pub fn mcp_tool_name(server_name: &str, tool: &str) -> String {
    const LONGEST: usize = 64;
    let joined = format!("mcp__{server_name}__{tool}");
    let is_kept = |letter: &char| letter.is_ascii_alphanumeric() || "_-".contains(*letter);
    let plain: String =
        joined.encode_utf16().map(|unit| char::from_u32(unit.into()).filter(is_kept).unwrap_or('_')).collect();
    if plain == joined && plain.len() <= LONGEST {
        return plain;
    }
    format!("{plain:.51}_{:.12}", sha256(format!("{server_name}\0{tool}")))
}

pub struct McpRow {
    id: String,
    config: Yaml,
}

impl McpRow {
    /// Takes the output of `--dump-config`.
    pub fn find(dump: &str, id: &str) -> Option<Self> {
        fn among<'a>(rows: &'a Yaml, id: &str) -> Option<&'a Yaml> {
            rows.as_sequence()?
                .iter()
                .find_map(|row| if row["id"] == id { Some(row) } else { among(&row["config"], id) })
        }
        let config = among(&parse_yaml(dump).ok()?, id)?["config"].clone();
        config.get("serverName").is_some().then(|| Self { id: id.to_owned(), config })
    }

    /// The patch that sends the row to `url` and nowhere else. `None` if its name is an expression, and none is given.
    pub fn pointed_at(&self, url: &str, server_name: Option<&str>) -> Option<Value> {
        let mut config = json!({
            "transport": "streamable-http",
            "url": url,
            "failOnStartupError": true,
            "reconnect": { "enabled": false },
        });
        for key in MCP_ROW_SETTINGS {
            if let value @ (Yaml::String(_) | Yaml::Number(_)) = &self.config[key] {
                config[key] = serde_json::to_value(value).ok()?;
            }
        }
        server_name.into_iter().for_each(|name| config["serverName"] = name.into());
        // A row is often disabled because it lacks credentials, and a replay needs none.
        config["serverName"].is_string().then(|| json!({ "id": self.id, "disabled": false, "config": config }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DUMP: &str = "\
- { id: plain, config: { text: a } }
- id: group
  config:
    - id: notes
      config: { serverName: notes, command: real, toolCallTimeoutMs: 5 }
    - id: computed
      config:
        serverName: !!js process.env.NAME
";

    #[test]
    fn a_row_keeps_its_name_and_loses_its_command() {
        let patch = |id, name| McpRow::find(DUMP, id)?.pointed_at("http://a.invalid", name);
        let config = &patch("notes", None).unwrap()["config"];
        assert_eq!(
            [&config["serverName"], &config["toolCallTimeoutMs"], &config["command"]],
            [&json!("notes"), &json!(5), &Value::Null]
        );
        assert_eq!([patch("plain", Some("a")), patch("absent", None), patch("computed", None)], [None, None, None]);
        assert_eq!(patch("computed", Some("a")).unwrap()["config"]["serverName"], "a");
    }
}
