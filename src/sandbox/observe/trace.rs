//! Which line of the plugin made a file, a process, a port or a request. `docker/probe/trace.cjs` takes the notes.

use serde::Deserialize;

use crate::report::{Activity, Process};

#[derive(Default)]
pub struct Trace {
    notes: Vec<Note>,
    /// Of the plugin under test. Companions leave notes too.
    package: Option<String>,
}

#[derive(Deserialize)]
struct Note {
    kind: Kind,
    name: String,
    pid: Option<u32>,
    stack: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    File,
    Process,
    Port,
    Host,
    Listener,
}

/// Each lookup gives the lines of a stack, or no text if it is not known.
impl Trace {
    /// `shown` spells the paths in a text as the file observer does.
    pub fn parse(lines: &str, package: Option<String>, shown: impl Fn(&str) -> String) -> Self {
        let notes = lines.lines().filter_map(|line| serde_json::from_str::<Note>(line).ok());
        Self { notes: notes.map(|note| Note { name: shown(&note.name), ..note }).collect(), package }
    }

    /// A file that was not written by name may have come with its folder, or from a program that was given its path.
    pub fn file(&self, path: &str) -> String {
        let is_below = |inner: &str, outer: &str| inner.strip_prefix(outer).is_some_and(|rest| rest.starts_with('/'));
        let exact = self.last(Kind::File, |note| note.name == path);
        let by_program = || self.last(Kind::Process, |note| note.name.contains(path));
        // `mkdtemp` adds to the name that it is given.
        let around = || {
            self.of(Kind::File)
                .filter(|note| note.name.contains('/') && path.starts_with(&note.name))
                .max_by_key(|note| note.name.len())
        };
        let inside = || self.last(Kind::File, |note| is_below(&note.name, path));
        stack_of(exact.or_else(by_program).or_else(inside).or_else(around))
    }

    /// A program that was started through a shell, or by another, is known only by its parents or its command.
    pub fn process(&self, pid: u32, activity: &Activity) -> String {
        let find = |pid: u32| activity.processes.iter().find(|process| process.pid == pid);
        let family: Vec<&Process> = std::iter::successors(find(pid), |it| find(it.parent)).take(20).collect();
        let by_pid = family.iter().find_map(|it| self.last(Kind::Process, |note| note.pid == Some(it.pid)));
        let by_command =
            || family.iter().find_map(|it| self.last(Kind::Process, |note| note.name.contains(&it.command)));
        stack_of(by_pid.or_else(by_command))
    }

    /// `pid` holds the port.
    pub fn port(&self, port: u16, pid: u32, activity: &Activity) -> String {
        let opened = self.last(Kind::Port, |note| note.name == port.to_string());
        opened.map_or_else(|| self.process(pid, activity), |note| stack_of(Some(note)))
    }

    /// `None` unless the plugin under test opened it, in the host's own process.
    pub fn own_port(&self, port: u16) -> Option<String> {
        let folder = format!("/node_modules/{}/", self.package.as_ref()?);
        Some(stack_of(self.last(Kind::Port, |note| note.name == port.to_string()))).filter(|it| it.contains(&folder))
    }

    /// `address` is a host's name, alone or with a path.
    pub fn request(&self, address: &str) -> String {
        stack_of(self.last(Kind::Host, |note| note.name == address || note.name.split('/').next() == Some(address)))
    }

    pub fn listener(&self, event: &str) -> String {
        stack_of(self.last(Kind::Listener, |note| note.name == event))
    }

    fn of(&self, kind: Kind) -> impl DoubleEndedIterator<Item = &Note> {
        self.notes.iter().filter(move |note| note.kind == kind)
    }

    fn last(&self, kind: Kind, fits: impl Fn(&Note) -> bool) -> Option<&Note> {
        self.of(kind).rfind(|note| fits(note))
    }
}

fn stack_of(note: Option<&Note>) -> String {
    note.map(|note| note.stack.join("\n")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn trace(notes: &[(&str, &str, Option<u32>)]) -> Trace {
        let line =
            |(kind, name, pid): &(_, &str, _)| json!({ "kind": kind, "name": name, "pid": pid, "stack": [name] });
        let lines: String = notes.iter().map(|note| format!("{}\nnot JSON\n", line(note))).collect();
        Trace::parse(&lines, Some("own".into()), |text| text.replace("/home/a", "~"))
    }

    #[test]
    fn a_file_is_traced_to_the_nearest_write() {
        let names = ["/home/a", "/home/a/notes", "/home/a/notes/a.db", "/home/a/tmp-", "/home/a/deep/er"];
        let mut notes = names.map(|name| ("file", name, None)).to_vec();
        notes.push(("process", "touch /home/a/notes/b.db", None));
        let trace = trace(&notes);
        let made = ["~/notes/a.db", "~/notes/b.db", "~/notes/c.db", "~/tmp-x1/d", "~/deep", "~/other"]
            .map(|it| trace.file(it));
        assert_eq!(made, [names[2], "touch /home/a/notes/b.db", names[1], names[3], names[4], ""]);
    }

    #[test]
    fn a_process_is_traced_by_its_pid_its_parents_or_its_command() {
        let trace = trace(&[("process", "node a.js", Some(7)), ("process", "sleep 9 &", None)]);
        let processes = [(7, 1, "renamed"), (8, 7, "child"), (9, 1, "sleep 9"), (10, 10, "stranger")]
            .map(|(pid, parent, command)| Process { pid, parent, command: command.into() });
        let activity = Activity { processes: processes.into(), sockets: Vec::new() };
        assert_eq!([7, 8, 9, 10].map(|pid| trace.process(pid, &activity)), ["node a.js", "node a.js", "sleep 9 &", ""]);
        assert_eq!(trace.port(80, 8, &activity), "node a.js");
    }

    #[test]
    fn a_companions_port_is_not_the_plugins() {
        let note =
            |port, package| json!({ "kind": "port", "name": port, "stack": [format!("/node_modules/{package}/a.js")] });
        let lines = format!("{}\n{}", note("80", "own"), note("81", "own-friend"));
        let trace = Trace::parse(&lines, Some("own".into()), str::to_owned);
        assert_eq!([80, 81, 82].map(|port| trace.own_port(port).is_some()), [true, false, false]);
    }
}
