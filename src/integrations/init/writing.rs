//! Writes several files inside a project, all of them or none.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::support::diagnostic::Diagnostic;
use crate::support::files::shown;

/// More than any file that is written here.
const COMPARED_BYTES: u64 = 2 << 20;

pub struct Wanted {
    pub path: PathBuf,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Change {
    Create,
    Replace,
    Nothing,
}

/// Files that have been found safe to write.
pub struct Plan(Vec<(Wanted, Change)>);

/// A new file, written under a temporary name, and a backup of the file that it will replace.
struct Staged<'a> {
    path: &'a Path,
    new: TempPath,
    old: Option<TempPath>,
}

/// What a failure must take back.
#[derive(Default)]
struct Journal<'a> {
    folders: Vec<&'a Path>,
    files: Vec<(&'a Path, Option<TempPath>)>,
}

/// With line ends as we write them, since Git may have changed those. Never opens a FIFO, which would block.
pub fn existing_text(path: &Path) -> Option<String> {
    let mut text = String::new();
    path.is_file().then(|| File::open(path))?.ok()?.take(COMPARED_BYTES).read_to_string(&mut text).ok()?;
    Some(text.replace("\r\n", "\n"))
}

impl Plan {
    /// `root` is canonical, and each path is below it. Changes nothing.
    pub fn new(root: &Path, files: impl IntoIterator<Item = Wanted>, may_replace: bool) -> Result<Self, Diagnostic> {
        let steps = files.into_iter().map(|Wanted { path, text }| {
            let file = Wanted { path, text: text.replace("\r\n", "\n") };
            change_for(root, &file).map(|change| (file, change))
        });
        let steps: Vec<_> = steps.collect::<Result<_, _>>()?;
        let replaced = steps.iter().filter(|(_, change)| *change == Change::Replace);
        let replaced: String = replaced.map(|(file, _)| format!("\n  {}", shown(&file.path).display())).collect();
        if !may_replace && !replaced.is_empty() {
            return Err(Diagnostic::input(
                format!("nothing was written, because these files exist with other content:{replaced}"),
                "move them aside, or pass --force to replace them",
            ));
        }
        Ok(Self(steps))
    }

    /// Returns what became of each file.
    pub fn apply(self) -> Result<Vec<(&'static str, PathBuf)>, Diagnostic> {
        let mut journal = Journal::default();
        if let Err((path, error)) = self.write(&mut journal) {
            let outcome = journal.undo().map_or_else(
                |left| format!("{} could not be put back as it was", shown(left).display()),
                |()| "nothing was changed".to_owned(),
            );
            let problem = Diagnostic::machine(format!("cannot write {}: {error}; {outcome}", shown(path).display()));
            return Err(problem.with_fix("check the permissions and the free space there"));
        }
        let fate = |change| match change {
            Change::Create => "created",
            Change::Replace => "replaced",
            Change::Nothing => "unchanged",
        };
        Ok(self.0.iter().map(|(file, change)| (fate(*change), file.path.clone())).collect())
    }

    /// All that needs space is done before the first rename.
    fn write<'a>(&'a self, journal: &mut Journal<'a>) -> Result<(), (&'a Path, io::Error)> {
        let mut staged = Vec::new();
        for (file, change) in self.0.iter().filter(|(_, change)| *change != Change::Nothing) {
            staged.push(stage(file, *change, journal).map_err(|error| (file.path.as_path(), error))?);
        }
        for Staged { path, new, old } in staged {
            let placed = if old.is_some() { new.persist(path) } else { new.persist_noclobber(path) };
            placed.map_err(|failure| (path, failure.error))?;
            journal.files.push((path, old));
        }
        Ok(())
    }
}

fn change_for(root: &Path, Wanted { path, text }: &Wanted) -> Result<Change, Diagnostic> {
    let refuse = |path: &Path, fault: &str, fix: &str| {
        Err(Diagnostic::input(format!("nothing was written, because {} {fault}", shown(path).display()), fix))
    };
    let folders = path.ancestors().skip(1).take_while(|folder| *folder != root);
    for folder in folders.filter(|folder| folder.symlink_metadata().is_ok()) {
        if folder.is_symlink() && !dunce::canonicalize(folder).is_ok_and(|real| real.starts_with(root)) {
            return refuse(
                folder,
                "is a link that leads out of the project, or nowhere",
                "replace it with a directory",
            );
        }
        if !folder.is_dir() {
            return refuse(folder, "is not a directory", "move it aside");
        }
    }
    match path.symlink_metadata() {
        Err(_) => Ok(Change::Create),
        Ok(_) if existing_text(path).as_ref() == Some(text) => Ok(Change::Nothing),
        Ok(metadata) if metadata.is_file() => Ok(Change::Replace),
        Ok(metadata) if metadata.is_symlink() => refuse(path, "is a link", "remove the link"),
        Ok(_) => refuse(path, "is not a file", "move it aside"),
    }
}

fn stage<'a>(Wanted { path, text }: &'a Wanted, change: Change, journal: &mut Journal<'a>) -> io::Result<Staged<'a>> {
    let folder = path.parent().unwrap_or(path);
    let missing: Vec<_> = folder.ancestors().take_while(|folder| !folder.exists()).collect();
    for folder in missing.into_iter().rev() {
        fs::create_dir(folder)?;
        journal.folders.push(folder);
    }
    // Made by hand, so that the umask decides who may read it.
    let beside = || tempfile::Builder::new().prefix(".dsh-test-").make_in(folder, |path| File::create_new(path));
    let mut new = beside()?;
    new.write_all(text.as_bytes())?;
    let mut old = None;
    if change == Change::Replace {
        fs::copy(path, old.insert(beside()?.into_temp_path()))?;
        new.as_file().set_permissions(path.metadata()?.permissions())?;
    }
    new.as_file().sync_all()?;
    Ok(Staged { path, new: new.into_temp_path(), old })
}

impl<'a> Journal<'a> {
    /// Fails with a file that stays changed. Its old content then stays beside it.
    fn undo(self) -> Result<(), &'a Path> {
        let mut outcome = Ok(());
        for (path, old) in self.files {
            let restore = |old: TempPath| old.persist(path).map_err(|failure| failure.path.keep()).is_ok();
            if !old.map_or_else(|| fs::remove_file(path).is_ok(), restore) {
                outcome = Err(path);
            }
        }
        for folder in self.folders.iter().rev() {
            let _ = fs::remove_dir(folder);
        }
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_at_the_last_file_takes_back_the_others() {
        let folder = tempfile::tempdir().unwrap();
        let root = dunce::canonicalize(folder.path()).unwrap();
        fs::write(root.join("old"), "mine").unwrap();
        let files = ["old", "a/b/new", "last"].map(|path| Wanted { path: root.join(path), text: "ours".into() });
        let plan = Plan::new(&root, files, true).ok().unwrap();
        fs::write(root.join("last"), "saved meanwhile").unwrap();

        let error = plan.apply().err().unwrap();
        assert!(error.to_string().contains("nothing was changed"), "{error}");
        let mut left: Vec<_> = fs::read_dir(&root).unwrap().map(|entry| entry.unwrap().path()).collect();
        left.sort();
        assert_eq!(left, [root.join("last"), root.join("old")]);
        let texts: Vec<_> = left.iter().map(|path| fs::read_to_string(path).unwrap()).collect();
        assert_eq!(texts, ["saved meanwhile", "mine"]);
    }
}
