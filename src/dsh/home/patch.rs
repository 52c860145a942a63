//! The user's patches, entry by entry, with stand-ins for their secrets.

use std::path::{Path, PathBuf};

use super::{Credentials, read_settings};
use crate::support::diagnostic::{Diagnostic, Location};
use crate::support::files::typed_path;
use crate::support::redact::names::{Naming, is_secret_setting, naming};
use crate::support::redact::{credentials, stand_in, with_stand_ins};
use crate::support::yaml::editable::{Content, Node};
use crate::support::yaml::{self, Content as Parsed};

/// In a profile, and in the home.
pub const PATCH_FILE: &str = "cordis.patch.yml";

/// One entry of a patch, or one row of an entry that inserts several.
#[derive(Clone)]
pub struct PatchEntry {
    pub file: PathBuf,
    pub line: usize,
    /// The home's patch applies to every profile.
    pub is_of_home: bool,
    /// The id of the row that it inserts or changes.
    pub row: Option<String>,
    /// What the row that it inserts loads.
    pub module: Option<String>,
    /// Files and folders of this machine that it names, as the sandbox's copy of it spells them.
    pub paths: Vec<String>,
    /// Those that its expressions read, and that the user has and the sandbox does not.
    pub variables: Vec<String>,
    node: Node,
}

impl PatchEntry {
    /// Those of the patch in this folder. Their secrets are added to `known`.
    pub(super) fn read_all(folder: &Path, is_of_home: bool, known: &mut Credentials) -> Result<Vec<Self>, Diagnostic> {
        let file = folder.join(PATCH_FILE);
        let Some((text, _)) = read_settings(&file)? else { return Ok(Vec::new()) };
        let refuse = |line: usize, cause: &str, fix: &str| {
            Diagnostic::input(format!("{}:{line}: DSH cannot read this patch: {cause}", file.display()), fix)
        };
        let root = yaml::parse(&text).map_err(|fault| refuse(fault.position.line, &fault.cause, fault.fix))?;
        let Some(Parsed::List(items)) = root.map(|root| root.content) else {
            return Err(refuse(1, "it is not a list", "start each entry with `- `, and write [] if there is none"));
        };
        let mut entries = Vec::new();
        for item in items.iter() {
            if !matches!(item.content, Parsed::Mapping(_)) {
                return Err(refuse(item.position.line, "this entry is not a mapping", "write it as `- id: ROW`"));
            }
            for (line, mut node, row) in split(item) {
                let mut scrubber = Scrubber { known, folder, paths: Vec::new(), variables: Vec::new() };
                scrubber.visit(&mut node, Naming::Plain);
                let text_of = |key| Some(row.get(key)?.as_text()?.to_owned());
                let module = text_of("name").filter(|_| node.get("insert").is_some());
                let (file, row, Scrubber { paths, variables, .. }) = (file.clone(), text_of("id"), scrubber);
                entries.push(Self { file, line, is_of_home, row, module, paths, variables, node });
            }
        }
        Ok(entries)
    }

    /// The text of a patch that holds these. A secret that one repeats under a harmless name is still in it.
    pub fn join<'a>(entries: impl Iterator<Item = &'a Self>) -> String {
        Node::from(Content::List(entries.map(|entry| entry.node.clone()).collect())).to_yaml()
    }

    /// Tells it from the other entries, and from every package.
    pub fn label(&self) -> String {
        let row = self.row.as_ref().map(|row| format!(" ({row})")).unwrap_or_default();
        format!("{} patch, line {}{row}", if self.is_of_home { "home" } else { "profile" }, self.line)
    }

    /// From the profile's folder.
    pub fn location(&self) -> Location {
        Location::new(&format!("{}{PATCH_FILE}", if self.is_of_home { "../../" } else { "" }), Some(self.line))
    }

    /// Whether it is the row of an MCP server.
    pub fn starts_a_server(&self) -> bool {
        self.loads("@deepseek-ai/dsh-mcp-client")
    }

    pub fn loads(&self, package: &str) -> bool {
        self.module.as_ref().is_some_and(|module| crate::dsh::is_module_of(module, package))
    }
}

/// The line of each part of an entry, an entry that holds only that part, and the row that it is about.
fn split(item: &yaml::Node) -> Vec<(usize, Node, Node)> {
    let whole = Node::from(item);
    let inserted = match &item.content {
        Parsed::Mapping(entries) => entries.iter().find(|entry| &*entry.key == "insert").map(|it| &it.value.content),
        _ => None,
    };
    let Some(Parsed::List(rows)) = inserted else { return vec![(item.position.line, whole.clone(), whole)] };
    let part = |row: &yaml::Node| {
        let mut entry = whole.clone();
        entry.set("insert", Content::List(vec![row.into()]).into());
        (row.position.line, entry, row.into())
    };
    rows.iter().map(part).collect()
}

struct Scrubber<'a> {
    known: &'a mut Credentials,
    /// Relative paths start here.
    folder: &'a Path,
    paths: Vec<String>,
    variables: Vec<String>,
}

impl Scrubber<'_> {
    fn visit(&mut self, node: &mut Node, named: Naming) {
        let is_expression = node.as_text().is_none();
        match &mut node.content {
            Content::Scalar { text, .. } if is_expression => *text = self.scrub_expression(text, named),
            Content::Scalar { text, .. } => *text = self.scrub(text, named),
            Content::List(items) => {
                // As in `args: [--token, VALUE]`.
                let mut flag = Naming::Plain;
                for item in items {
                    let next = item.as_text().filter(|it| it.starts_with('-')).map_or(Naming::Plain, naming);
                    self.visit(item, named.max(std::mem::replace(&mut flag, next)));
                }
            }
            Content::Map(pairs) => pairs.iter_mut().for_each(|(key, value)| {
                self.visit(value, naming(key.as_text().unwrap_or_default()).max(named.inherited()));
            }),
        }
    }

    /// Only what stands in quotes can be a secret. The rest is code.
    fn scrub_expression(&mut self, code: &str, named: Naming) -> String {
        const QUOTES: [char; 3] = ['"', '\'', '`'];
        /// Shorter text is more likely an argument, such as `utf-8`.
        const SHORTEST: usize = 6;
        let is_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
        let read = code.split("process.env.").skip(1).filter_map(|rest| rest.split(|it| !is_name(it)).next());
        self.variables.extend(read.filter(|name| self.known.is_set_only_for_user(name)).map(str::to_owned));
        let parts = code.split_inclusive(QUOTES).enumerate().map(|(index, part)| {
            let (inside, quote) = part.split_at(part.trim_end_matches(QUOTES).len());
            if index % 2 == 1 && inside.len() >= SHORTEST { self.scrub(inside, named) + quote } else { part.to_owned() }
        });
        parts.collect()
    }

    fn scrub(&mut self, text: &str, named: Naming) -> String {
        self.known.note_those_in(text);
        let is_no_secret = self.known.is_reference(text) || ["true", "false", "null"].contains(&text);
        let scrubbed = if !is_no_secret && is_secret_setting(named, text) {
            self.known.values.extend((named != Naming::Related).then(|| text.to_owned()));
            stand_in(text)
        } else {
            with_stand_ins(text, credentials(text))
        };
        self.paths.extend(self.is_path(text).then(|| scrubbed.trim_start_matches("file://").to_owned()));
        scrubbed
    }

    fn is_path(&self, text: &str) -> bool {
        let text = text.trim_start_matches("file://");
        let is_written_as_one =
            Path::new(text).is_absolute() || ["./", "../", "~/"].iter().any(|it| text.starts_with(it));
        is_written_as_one && text.contains(char::is_alphanumeric) && typed_path(text, self.folder).exists()
    }
}
