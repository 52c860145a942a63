//! A plugin from a Git repository.

mod anonymous;
mod command;
#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tar::EntryType;

use super::project::{LIMITS, Tally, UnnamedFile, header};
use super::source::{is_commit, is_git_reference};
use super::{Project, paths, suggest};
use crate::plugin::errors::{invalid_source, no_temporary_file, unavailable_source};
use crate::support::diagnostic::Diagnostic;
use crate::support::scratch::Scratch;
use command::{Git, text_of};

const TIME_LIMIT: Duration = Duration::from_secs(300);
const BRANCH: &str = "refs/heads/main";
/// `info/attributes` outranks the repository's own files, so no filter runs and the bytes are the committed ones.
const NO_CONVERSIONS: &str = "* -filter -text -ident -working-tree-encoding\n";

#[derive(Debug)]
pub struct GitCheckout {
    pub project: Project,
    pub commit: String,
    /// A tar whose root is a bare repository, with the commit on the branch that HEAD names.
    pub repository: UnnamedFile,
}

/// Who git says that it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Login {
    User,
    Anonymous,
}

pub fn fetch_git(
    url: &str,
    reference: Option<&str>,
    subdirectory: Option<&str>,
    login: Login,
) -> Result<GitCheckout, Diagnostic> {
    let scratch = Scratch::new().map_err(no_temporary_file)?;
    let (repository, checkout) = lay_out(scratch.path()).map_err(no_temporary_file)?;
    let git = Git::init(&repository, TIME_LIMIT)?;
    let git = if login == Login::Anonymous { git.without_credentials()? } else { git };
    let commit = fetch_commit(&git, url, reference.unwrap_or("HEAD"))?;
    check_size(&git, &commit)?;
    git.run(&["-c", "core.bare=false", "--work-tree=../checkout", "read-tree", "--reset", "-u", &commit])?;
    let project = Project::snapshot(&package_directory(&checkout, subdirectory)?, Some(&checkout), &[], &[])?;
    let repository = archive_repository(&repository, &commit).map_err(no_temporary_file)?;
    Ok(GitCheckout { project: Project { git_commit: Some(commit.clone()), ..project }, commit, repository })
}

fn lay_out(scratch: &Path) -> io::Result<(PathBuf, PathBuf)> {
    let (repository, checkout) = (std::path::absolute(scratch)?.join("repository"), scratch.join("checkout"));
    fs::create_dir_all(repository.join("info"))?;
    fs::write(repository.join("info/attributes"), NO_CONVERSIONS)?;
    fs::create_dir(&checkout)?;
    Ok((repository, dunce::canonicalize(checkout)?))
}

fn fetch_commit(git: &Git, url: &str, reference: &str) -> Result<String, Diagnostic> {
    let unknown = || {
        invalid_source(
            format!("{url} has no commit, branch or tag {reference:?}"),
            "push it, or list what is there with `git ls-remote`",
        )
    };
    if !is_git_reference(reference) {
        return Err(unknown());
    }
    let fetch = |options: &[&str], refspecs: &[&str]| {
        git.attempt(
            &[&["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"], options, &["--", url], refspecs].concat(),
        )
    };
    let may_be_commit = reference.len() >= 4 && reference.bytes().all(|byte| byte.is_ascii_hexdigit());
    let revision = match fetch(&["--depth=1"], &[reference])? {
        Ok(_) => "FETCH_HEAD",
        Err(complaint) if complaint.contains("couldn't find remote ref") && !may_be_commit => return Err(unknown()),
        // Some servers give out neither single commits nor shallow history, and none expands a short commit.
        Err(complaint)
            if ["remote ref", "not our ref", "unadvertised", "shallow"].iter().any(|it| complaint.contains(it)) =>
        {
            let (refspecs, revision): (&[&str], _) = match may_be_commit {
                true => (&["+refs/heads/*:refs/fetched/*", "+refs/tags/*:refs/tags/*"], reference),
                false => (&[reference], "FETCH_HEAD"),
            };
            fetch(&[], refspecs)?.map_err(|complaint| fetch_failed(git, url, &complaint))?;
            revision
        }
        Err(complaint) => return Err(fetch_failed(git, url, &complaint)),
    };
    let resolved = git.attempt(&["rev-parse", "--quiet", "--verify", &format!("{revision}^{{commit}}")])?;
    resolved.ok().map(text_of).filter(|commit| is_commit(commit)).ok_or_else(unknown)
}

fn fetch_failed(git: &Git, url: &str, complaint: &str) -> Diagnostic {
    let cause = format!("cannot fetch {url}: {complaint}");
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| complaint.contains(phrase));
    if says(&["does not appear to be a git repository", "' not found", "epository not found", "not allowed"]) {
        invalid_source(cause, "check the repository's URL")
    } else if git.is_anonymous()
        && says(&["could not read Username", "unable to get password", "Authentication failed"])
    {
        // Forges ask for a login when a repository does not exist, too.
        invalid_source(cause, "check that the repository exists and is public: no credential was sent")
    } else if says(&["could not read Username", "Authentication failed", "Permission denied", "Host key"]) {
        unavailable_source(cause, "check the URL, and that `git ls-remote` reads it without asking for anything")
    } else {
        unavailable_source(cause, "check the URL, the network and git's proxy settings")
    }
}

/// A small pack can unfold into a huge tree, so it is measured before it is written.
fn check_size(git: &Git, commit: &str) -> Result<(), Diagnostic> {
    let mut tally = Tally::new(LIMITS);
    for record in BufReader::new(git.run(&["ls-tree", "-r", "-l", "-z", commit])?).split(0) {
        let record = record.map_err(no_temporary_file)?;
        if let Some((details, path)) = String::from_utf8_lossy(&record).split_once('\t') {
            tally.add(path, details.rsplit(' ').next().and_then(|size| size.parse().ok()).unwrap_or(0))?;
        }
    }
    Ok(())
}

fn package_directory(checkout: &Path, subdirectory: Option<&str>) -> Result<PathBuf, Diagnostic> {
    let subdirectory = subdirectory.unwrap_or_default().trim_matches('/');
    let directory = dunce::canonicalize(checkout.join(subdirectory)).ok();
    directory.filter(|it| it.starts_with(checkout) && it.join("package.json").is_file()).ok_or_else(|| {
        let options: Vec<_> = (suggest::plugins_below(checkout).iter())
            .filter_map(|plugin| Some(format!("path:/{}", paths::portable(plugin.strip_prefix(checkout).ok()?))))
            .collect();
        let options = if options.is_empty() { "path:/directory".to_owned() } else { options.join(" or ") };
        invalid_source(
            format!("the repository has no package.json in /{subdirectory}"),
            format!("name the plugin's directory after the commit, as #<commit>&{options}"),
        )
    })
}

/// Only objects are copied. The rest is written afresh, so nothing tells where they came from.
fn archive_repository(repository: &Path, commit: &str) -> io::Result<UnnamedFile> {
    let archive = tempfile::tempfile()?;
    let mut tar = tar::Builder::new(BufWriter::new(&archive));
    for directory in ["refs", "refs/heads"] {
        tar.append_data(&mut header(EntryType::Directory, 0o755, 0), directory, io::empty())?;
    }
    let shallow = fs::read_to_string(repository.join("shallow")).ok();
    let files = [
        ("HEAD", format!("ref: {BRANCH}\n")),
        ("config", "[core]\n\trepositoryformatversion = 0\n\tbare = true\n".to_owned()),
        (BRANCH, format!("{commit}\n")),
    ];
    for (path, text) in files.into_iter().chain(shallow.map(|text| ("shallow", text))) {
        tar.append_data(&mut header(EntryType::Regular, 0o644, text.len() as u64), path, text.as_bytes())?;
    }
    let mut waiting = vec![PathBuf::from("objects")];
    while let Some(path) = waiting.pop() {
        let source = repository.join(&path);
        if source.is_dir() {
            tar.append_data(&mut header(EntryType::Directory, 0o755, 0), &path, io::empty())?;
            for entry in fs::read_dir(source)? {
                waiting.push(path.join(entry?.file_name()));
            }
        } else {
            let file = File::open(source)?;
            tar.append_data(&mut header(EntryType::Regular, 0o644, file.metadata()?.len()), &path, file)?;
        }
    }
    tar.into_inner()?.flush()?;
    Ok(UnnamedFile::new(archive))
}
