//! A copy of a user's files, and the changes that a check makes to one before it starts a host there.

use std::path::PathBuf;
use std::rc::Rc;

use crate::dsh::messages;
use crate::lifecycle::inputs::Packed;
use crate::lifecycle::testbed::Testbed;
use crate::sandbox::observe::{Files, Watch, Writer, kill_all};
use crate::sandbox::{Places, UploadMode};
use crate::support::diagnostic::{Code, Diagnostic};
use crate::support::scratch::Scratch;

const PROFILES: &str = "profiles.tar";
const SHARED_MEMORY: &str = "/dev/shm";

/// The home, the workspace and the temporary directory. They are kept outside, so they take none of the sandbox's disk.
#[derive(Clone)]
pub struct SavedHome {
    archives: Rc<Scratch>,
    /// Takes the place of the home's own profiles.
    profiles: Option<Rc<Scratch>>,
}

impl SavedHome {
    pub async fn of(bed: &Testbed) -> Result<Self, Diagnostic> {
        let saved = Self { archives: new_folder()?, profiles: None };
        for (archive, folder) in saved.folders(bed) {
            bed.sandbox.agent.download_folder(folder, &archive).await?;
        }
        Ok(saved)
    }

    /// The same, with the packages that the testbed has now, and none of the data that it has gained.
    pub async fn with_profiles_of(self, bed: &Testbed) -> Result<Self, Diagnostic> {
        let folder = new_folder()?;
        bed.sandbox.agent.download_folder(&profiles_in(bed), &folder.path().join(PROFILES)).await?;
        Ok(Self { profiles: Some(folder), ..self })
    }

    /// Fills an empty testbed.
    pub async fn restore(&self, bed: &Testbed) -> Result<(), Diagnostic> {
        for (archive, folder) in self.folders(bed) {
            bed.sandbox.agent.upload(&archive, folder, UploadMode::Archive).await?;
        }
        let Some(profiles) = &self.profiles else { return Ok(()) };
        let newer = format!("{}/profiles", bed.layout.scratch);
        bed.sandbox.agent.upload(&profiles.path().join(PROFILES), &newer, UploadMode::Archive).await?;
        replace(bed, &newer, &profiles_in(bed)).await
    }

    fn folders<'a>(&self, Testbed { layout, .. }: &'a Testbed) -> [(PathBuf, &'a str); 3] {
        [("home.tar", &layout.home), ("workspace.tar", &layout.workspace), ("temporary.tar", &layout.temporary)]
            .map(|(name, folder)| (self.archives.path().join(name), folder.as_str()))
    }
}

fn new_folder() -> Result<Rc<Scratch>, Diagnostic> {
    Scratch::new().map(Rc::new).map_err(Diagnostic::no_temporary_storage)
}

fn profiles_in(bed: &Testbed) -> String {
    format!("{}/profiles", bed.layout.dsh_home)
}

/// The package stays installed, and is no longer loaded.
pub async fn leave_out(bed: &Testbed, package: &str) -> Result<(), Diagnostic> {
    let mut state = bed.dsh().state().await?;
    let bundles = state.bundles().into_iter().filter(|name| *name != package).map(str::to_owned).collect();
    state.manifest.get_mut("dependencies").and_then(|table| table.as_object_mut()?.remove(package));
    bed.dsh().load_bundles(state, bundles).await
}

/// Moves the installed plugins into another of the host's profiles, which saves installing them again.
pub async fn change_profile(bed: &mut Testbed, profile: &str) -> Result<(), Diagnostic> {
    if bed.profile == profile {
        return Ok(());
    }
    let modules = |bed: &Testbed| format!("{}/node_modules", bed.layout.profile_dir(&bed.profile));
    let (old, old_modules) = (bed.dsh().state().await?, modules(bed));
    profile.clone_into(&mut bed.profile);
    // Any command makes the profile from the host's template, and this is the quickest.
    bed.dsh().dump("dump-config", &[]).await?;
    let mut new = bed.dsh().state().await?;
    replace(bed, &old_modules, &modules(bed)).await?;
    let plugins = old.bundles().into_iter().filter(|name| old.dependencies().contains(name));
    let bundles = new.bundles().into_iter().chain(plugins).map(str::to_owned).collect();
    new.manifest.as_object_mut().map(|it| it.insert("dependencies".to_owned(), old.manifest["dependencies"].clone()));
    bed.dsh().load_bundles(new, bundles).await
}

/// Puts another build's files in the place of the installed ones. Its dependencies stay.
pub async fn replace_package(bed: &Testbed, plugin: &Packed) -> Result<(), Diagnostic> {
    let script = r#"cd "$1/"; find . -mindepth 1 -maxdepth 1 ! -name node_modules -exec rm -rf {} +
        tar -xzf "$2" --strip-components 1 --no-same-owner"#;
    shell(bed, "replace", script, [&bed.layout.package_dir(&bed.profile, plugin.name()), &plugin.installable.spec])
        .await
}

/// Moves the DSH home, and names it in `DSH_HOME`. Returns where it was.
pub async fn move_dsh_home(bed: &mut Testbed) -> Result<String, Diagnostic> {
    let (usual, moved) = (bed.layout.dsh_home.clone(), format!("{}/moved-dsh", bed.sandbox.places.work));
    replace(bed, &usual, &moved).await?;
    bed.layout.move_dsh_home(moved);
    Ok(usual)
}

/// What is in the folder where the DSH home was.
pub async fn strays(bed: &Testbed, usual: String) -> Result<Vec<String>, Diagnostic> {
    let (mut files, watch) = (Files::default(), Watch { roots: vec![("~/.dsh", usual)], ..Watch::default() });
    files.update(&bed.sandbox.agent, &watch, bed.stage(), Writer::Host).await?;
    let is_innermost = |path: &&str| files.under(path).next().is_none();
    Ok(files.under("~/.dsh").map(|(path, _)| path).filter(is_innermost).map(str::to_owned).collect())
}

/// Ends every process and removes every file, so that a confined sandbox can take another copy. Returns whether all went.
pub async fn empty(bed: &Testbed) -> Result<bool, Diagnostic> {
    kill_all(&bed.sandbox.agent).await?;
    let Places { work, temporary, .. } = &bed.sandbox.places;
    let command = bed.layout.command(&["find", work, temporary, SHARED_MEMORY, "-mindepth", "1", "-delete"], None);
    Ok(bed.sandbox.run(&bed.dsh().log_name("empty"), &command).await?.exit.is_success())
}

/// Ends every process, and gives the user a new home. The scratch folder stays, with its tarballs and caches.
pub async fn renew_home(bed: &Testbed) -> Result<(), Diagnostic> {
    kill_all(&bed.sandbox.agent).await?;
    let script = r#"cd /; for folder in "$1" "$2" "$TMPDIR"; do
            find "$folder" -type d ! -perm -u=rwx -exec chmod u+rwx {} \; ; find "$folder" -mindepth 1 -delete
        done"#;
    shell(bed, "empty", script, [&bed.layout.home, &bed.layout.workspace]).await?;
    bed.forget_trace().await?;
    bed.create_home().await
}

async fn replace(bed: &Testbed, source: &str, target: &str) -> Result<(), Diagnostic> {
    shell(bed, "move", r#"rm -rf "$2" && mv "$1" "$2""#, [source, target]).await
}

/// `verb` is what the script does to the first path.
async fn shell(bed: &Testbed, verb: &str, script: &str, [first, second]: [&str; 2]) -> Result<(), Diagnostic> {
    let command = bed.layout.command(&["sh", "-ec", script, "sh", first, second], None);
    let ran = bed.sandbox.run(&bed.dsh().log_name(verb), &command).await?;
    let failed =
        || Code::EngineFailed.because(format!("cannot {verb} {first}")).quoting(messages::command_failure(&ran));
    if ran.exit.is_success() { Ok(()) } else { Err(failed()) }
}
