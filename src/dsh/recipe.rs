//! Installs pnpm, a host and Chromium into a sandbox.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio_util::io::SyncIoBridge;

use super::release::{self, NPM_PACKAGE, PYPI_PROJECT};
use super::{Boot, Habit, InstalledPackage, Launch, Layout, Scope, Unproved, WEB_PROFILE, messages};
use crate::dsh::protocol::agent::ListPackages;
use crate::gateway::{Gateway, registry_problem};
use crate::sandbox::backend::confinement::SANDBOX_UID;
use crate::sandbox::protocol::Runtime;
use crate::sandbox::{Sandbox, UploadMode};
use crate::scenario::{Dsh, HostOrigin, Timeouts};
use crate::support::diagnostic::{Code, Diagnostic};

/// Packs plugins that name no other, and serves `dsh plugin` on a host that names no other.
pub const PNPM_VERSION: &str = "11.1.3";
/// Installs hosts, in a third of the time. It never installs a plugin.
const INSTALLER_VERSION: &str = "12.31.0";

const STEP_DEADLINE: Duration = Duration::from_secs(20 * 60);
const WHEEL_RUNTIME_FOLDER: &str = "deepseek_harness_runtime/runtime";

/// `time-based` resolves every dependency as of the host's release, as its caret ranges would otherwise drift.
/// `hoisted` is the flat layout that users get from npm.
/// Without a loose minimum age, pnpm gives up on a dependency that has no version as old as the host.
/// Each connection costs us memory, and the gateway makes no more transfers than this at once.
const PNPM_SETTINGS: &str = "resolutionMode: time-based\nnodeLinker: hoisted\ndangerouslyAllowAllBuilds: true\n\
    minimumReleaseAge: 1\nminimumReleaseAgeStrict: false\nnetworkConcurrency: 16\n";

/// pnpm does not wait for its downloads of other platforms' optional packages. One that ends after "Done" starts a worker
/// that nothing stops, and pnpm never exits (pnpm/pnpm#13617). This `sed` script ends it once its command has returned.
pub const END_PNPM_WHEN_DONE: &str = "s/^  await runPnpm();$/& setTimeout(() => process.exit(), 1000).unref();/";

/// What is known of an installed host without running it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Installed {
    pub version: String,
    pub from: HostOrigin,
    pub integrity: Option<String>,
    pub released_at: Option<String>,
    pub node: String,
    /// The one that `dsh plugin` runs.
    pub pnpm: String,
    /// Empty for a wheel, whose packages only the running host can list.
    pub packages: Vec<InstalledPackage>,
}

impl Installed {
    /// As `--dsh` takes it.
    pub fn spec(&self) -> Dsh {
        Dsh { version: self.version.clone(), from: self.from }
    }
}

/// Part of every host's key, so that a change to this file builds the hosts again.
pub fn recipe_digest() -> String {
    crate::support::cache::key(&[include_str!("recipe.rs")])
}

pub struct Recipe<'a> {
    pub sandbox: &'a Sandbox,
    pub gateway: &'a Gateway,
    pub layout: &'a Layout,
    /// The folder to install into.
    pub installation: &'a str,
    /// The user's choice of a pnpm for `dsh plugin`.
    pub pnpm: Option<&'a str>,
}

impl Recipe<'_> {
    pub async fn install_host(&self, dsh: &Dsh) -> Result<Installed, Diagnostic> {
        let mut layout = self.layout.clone();
        if self.sandbox.abilities.has_images {
            self.add_user().await?;
            layout = layout.as_user(SANDBOX_UID);
        }
        let as_user = Recipe { layout: &layout, ..*self };
        let installed = as_user.install(dsh).await?;
        // An unconfined host fills the cache as it runs.
        if self.sandbox.abilities.confines {
            as_user.warm_up().await;
        }
        Ok(installed)
    }

    async fn install(&self, dsh: &Dsh) -> Result<Installed, Diagnostic> {
        let mut installed = Installed {
            version: dsh.version.clone(),
            from: dsh.from,
            integrity: None,
            released_at: None,
            node: self.sandbox.runtime.node.clone(),
            pnpm: PNPM_VERSION.to_owned(),
            packages: Vec::new(),
        };
        let named_pnpm = match dsh.from {
            HostOrigin::Npm => {
                let release = release::find_on_npm(self.gateway, &dsh.version).await?;
                release.check_node(&installed.node, self.sandbox.abilities.has_images)?;
                let ((), installer) = tokio::try_join!(self.install_pnpm(), self.fetch_installer())?;
                (installed.integrity, installed.released_at) = (release.integrity, release.released_at);
                installed.packages = self.install_from_npm(&dsh.version, &installer).await?;
                release.pnpm
            }
            HostOrigin::Pypi => {
                installed.integrity = Some(tokio::try_join!(self.install_from_wheel(dsh), self.install_pnpm())?.0);
                self.pnpm_of_wheel().await?
            }
        };
        let ships_pnpm = installed.packages.iter().any(|package| package.name == "pnpm" && !package.nested);
        let range = self.pnpm.or(named_pnpm.as_deref().filter(|_| !ships_pnpm));
        if ships_pnpm || range.is_some() {
            installed.pnpm = self.install_host_pnpm(range).await?;
        }
        Ok(installed)
    }

    pub async fn install_chromium(&self) -> Result<(), Diagnostic> {
        let failure = (Code::HostBrowser, "Chromium cannot be installed");
        // The image's own sources count as named by the user, so a private mirror works.
        let uris = self.layout.command(&["apt-get", "update", "--print-uris"], Some(STEP_DEADLINE));
        let uris = self.sandbox.run("apt-sources", &uris).await?;
        let mirrors = uris.stdout.split('\'').filter_map(|word| url::Url::parse(word).ok());
        let mirrors: Vec<_> =
            mirrors.filter_map(|url| Some(format!("{}:{}", url.host_str()?, url.port_or_known_default()?))).collect();
        self.sandbox.traffic.allow(&mirrors);
        let script = "apt-get update -o APT::Update::Error-Mode=any
            DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends -o Dpkg::Options::=--force-unsafe-io \
                chromium fonts-dejavu-core fonts-wqy-microhei
            apt-get clean
            rm -rf /var/lib/apt/lists/*";
        self.shell("install-chromium", script, &[], failure).await
    }

    /// Hands the installation to the sandbox's user: Node keys its compile cache by user, and install scripts need no root.
    async fn add_user(&self) -> Result<(), Diagnostic> {
        let (home, places) = (Layout::home_in(self.sandbox, Habit::ALL), &self.sandbox.places);
        let script = format!(
            r#"echo 'dsh:x:{SANDBOX_UID}:{SANDBOX_UID}::{home}:/bin/bash' >>/etc/passwd
            echo 'dsh:x:{SANDBOX_UID}:' >>/etc/group
            mkdir -p "$1/host"
            chown -R dsh: "$1" "$2""#
        );
        self.shell(
            "add-user",
            &script,
            &[&places.work],
            (Code::HostInstallFailed, "the sandbox's user cannot be added"),
        )
        .await
    }

    async fn install_pnpm(&self) -> Result<(), Diagnostic> {
        let pnpm = self.gateway.npm_tarball("pnpm", PNPM_VERSION).await;
        let pnpm = pnpm.map_err(|fault| registry_problem(&fault, Code::HostInstallFailed))?;
        let tarball = format!("{}/pnpm.tgz", self.layout.scratch);
        self.sandbox.agent.upload(&pnpm.path, &tarball, UploadMode::File).await?;
        let script = r#"mkdir -p "$1/bin" "$1/pnpm" "$1/compile-cache"
            tar -xzf "$2" -C "$1/pnpm" --strip-components 1 --no-same-owner
            sed -i.old "$3" "$1/pnpm/dist/pnpm.mjs"
            rm "$1/pnpm/dist/pnpm.mjs.old"
            chmod +x "$1/pnpm/bin/pnpm.mjs"
            ln -s ../pnpm/bin/pnpm.mjs "$1/bin/pnpm"
            ln -s "$(node -p 'path.resolve(process.execPath, "../..")')" "$1/node""#;
        let failure = (Code::HostInstallFailed, "pnpm cannot be installed");
        self.shell("install-pnpm", script, &[&tarball, END_PNPM_WHEN_DONE], failure).await
    }

    /// Returns its path.
    async fn fetch_installer(&self) -> Result<String, Diagnostic> {
        let Runtime { platform, arch, .. } = &self.sandbox.runtime;
        let download = self.gateway.npm_tarball(&format!("@pnpm/exe.{platform}-{arch}"), INSTALLER_VERSION).await;
        let download = download.map_err(|fault| registry_problem(&fault, Code::HostInstallFailed))?;
        let tarball = format!("{}/installer.tgz", self.layout.scratch);
        self.sandbox.agent.upload(&download.path, &tarball, UploadMode::File).await?;
        let script = r#"tar -xzf "$2" -C "${2%/*}" --no-same-owner package/pnpm"#;
        self.shell("unpack-installer", script, &[&tarball], (Code::HostInstallFailed, "pnpm cannot be unpacked"))
            .await?;
        Ok(format!("{}/package/pnpm", self.layout.scratch))
    }

    /// Fills Node's compile cache. A host that fails here fails the control too, which says why.
    async fn warm_up(&self) {
        let script = r#"mkdir "$TMPDIR/warm"; cd "$TMPDIR/warm"; echo '{"name":"warm","version":"1.0.0"}' >package.json
            npm pack; pnpm --version"#;
        let package_managers =
            self.shell("warm-package-managers", script, &[], (Code::HostInstallFailed, "warming failed"));
        let host = async {
            let dsh = super::DshCli {
                sandbox: self.sandbox,
                layout: self.layout,
                profile: WEB_PROFILE,
                timeouts: &Timeouts::default(),
                log_prefix: "",
            };
            let launch = Launch { arguments: vec!["--port".to_owned(), "0".to_owned()], ..Launch::default() };
            if let Ok(Boot::Settled(live, _)) = dsh.boot("warm-host", &launch, &Unproved::default(), &[]).await {
                let _ = live.offer(Scope::DefaultPreset).await;
                let _ = live.stop().await;
            }
        };
        let _ = tokio::join!(package_managers, host);
    }

    /// Installs in memory and copies only what can run: the number of files decides how long an image takes to save.
    async fn install_from_npm(&self, version: &str, installer: &str) -> Result<Vec<InstalledPackage>, Diagnostic> {
        let (staging, folder) = (format!("{}/host", self.layout.scratch), format!("{}/host", self.installation));
        let manifest = json!({ "private": true, "dependencies": { NPM_PACKAGE: version } }).to_string();
        let script = r#"mkdir -p "$2" "$1/host"; cd "$2"
            printf %s "$3" >package.json
            printf %s "$4" >pnpm-workspace.yaml
            PATH=$PATH:$1/pnpm/dist/node-gyp-bin "$5" install --reporter append-only
            find node_modules -type f ! -path '*/@deepseek-ai/*' \
                \( -name '*.[jt]s.map' -o -name '*.[cm][jt]s.map' -o -name '*.d.ts' -o -name '*.d.[cm]ts' \) -delete
            cp -RP . "$1/host"
            ln -s ../host/node_modules/.bin/dsh "$1/bin/dsh""#;
        self.shell(
            "install-dsh",
            script,
            &[&staging, &manifest, PNPM_SETTINGS, installer],
            (Code::HostInstallFailed, &format!("DSH {version} cannot be installed")),
        )
        .await?;
        self.sandbox.agent.call(ListPackages { path: format!("{folder}/node_modules") }).await
    }

    /// The pnpm that a wheel would download for itself.
    async fn pnpm_of_wheel(&self) -> Result<Option<String>, Diagnostic> {
        let runtime = &self.sandbox.runtime;
        let path = format!("{}/host/{}-{}/downloads.json", self.installation, runtime.platform, runtime.arch);
        let downloads =
            self.sandbox.agent.read(&path).await?.and_then(|text| serde_json::from_str::<Value>(&text).ok());
        Ok(downloads.and_then(|it| it["pnpm"]["version"].as_str().map(str::to_owned)))
    }

    /// Puts a pnpm first on the host's PATH, and returns its version. With no range, it is the one among the host's packages.
    async fn install_host_pnpm(&self, range: Option<&str>) -> Result<String, Diagnostic> {
        // npm installs it, because pnpm 12 is a native program in a second package. pnpm 10 reads only npm's variables.
        let script = r#"folder=host
            if [ -n "$2" ]; then folder=host-pnpm; npm install --prefix "$1/$folder" --no-package-lock "pnpm@$2"; fi
            code=$1/$folder/node_modules/pnpm/dist/pnpm.mjs
            if [ -f "$code" ]; then sed -i.old "$3" "$code"; rm "$code.old"; fi
            version=$("$1/$folder/node_modules/.bin/pnpm" --version)
            mkdir "$1/host-bin"; cd "$1/host-bin"
            printf %s "$version" >version
            echo '#!/bin/sh' >pnpm
            for name in store_dir cache_dir state_dir fetch_retries fetch_timeout; do
                [ "${version%%.*}" -gt 10 ] || echo "export npm_config_$name=\"\$pnpm_config_$name\"" >>pnpm
            done
            echo "exec \"\${0%/*}/../$folder/node_modules/.bin/pnpm\" \"\$@\"" >>pnpm
            chmod +x pnpm"#;
        let failure =
            format!("pnpm {}, which `dsh plugin` is to run, cannot be installed", range.unwrap_or("of the host"));
        let arguments = [range.unwrap_or_default(), END_PNPM_WHEN_DONE];
        self.shell("install-host-pnpm", script, &arguments, (Code::HostInstallFailed, &failure)).await?;
        Ok(self.sandbox.agent.read(&format!("{}/host-bin/version", self.installation)).await?.unwrap_or_default())
    }

    /// Returns the wheel's integrity hash.
    async fn install_from_wheel(&self, dsh: &Dsh) -> Result<String, Diagnostic> {
        let runtime = &self.sandbox.runtime;
        let architecture = match (runtime.platform.as_str(), runtime.arch.as_str()) {
            ("linux", "x64") => "x86_64",
            ("linux", "arm64") => "aarch64",
            (platform, arch) => {
                return Err(Code::HostNotFound
                    .because(format!("hosts from wheels run on Linux x64 and arm64, not on {platform} {arch}"))
                    .with_fix("use the Docker runner, or a host from npm"));
            }
        };
        let wheel = self.gateway.pypi_wheel(PYPI_PROJECT, &dsh.pep440(), architecture).await;
        let wheel = wheel.map_err(|fault| registry_problem(&fault, Code::HostNotFound))?;
        let (reader, writer) = tokio::io::duplex(256 * 1024);
        let (path, writer) = (wheel.path, SyncIoBridge::new(writer));
        let unpacking = tokio::task::spawn_blocking(move || runtime_as_tar(&path, writer));
        self.sandbox.agent.upload_from(reader, &format!("{}/host", self.installation), UploadMode::Archive).await?;
        let executable = unpacking.await.unwrap_or_else(|error| Err(io::Error::other(error)));
        let executable = executable
            .map_err(|error| Code::HostInstallFailed.because(format!("the wheel of DSH {dsh} is unusable: {error}")))?;
        let script = r#"mkdir -p "$1/bin"; ln -s "../host/$2" "$1/bin/dsh""#;
        let failure = (Code::HostInstallFailed, "the host cannot be linked");
        self.shell("link-dsh", script, &[&executable.to_string_lossy()], failure).await?;
        Ok(wheel.integrity)
    }

    /// `$1` is the installation folder, and `arguments` follow.
    async fn shell(
        &self,
        label: &str,
        script: &str,
        arguments: &[&str],
        (code, failure): (Code, &str),
    ) -> Result<(), Diagnostic> {
        let argv = [&["sh", "-ec", script, "sh", self.installation], arguments].concat();
        let ran = self.sandbox.run_online(label, &self.layout.command(&argv, Some(STEP_DEADLINE))).await?;
        if ran.exit.is_success() {
            return Ok(());
        }
        Err(code.because(format!("{failure}: {}", messages::command_failure(&ran))).with_evidence(&ran.logs))
    }
}

/// Repacks the wheel's runtime folder, and returns the name of its largest file: the host's executable.
fn runtime_as_tar(wheel: &Path, output: impl io::Write) -> io::Result<PathBuf> {
    let mut wheel = zip::ZipArchive::new(io::BufReader::new(std::fs::File::open(wheel)?))?;
    let mut archive = tar::Builder::new(io::BufWriter::with_capacity(256 * 1024, output));
    let mut largest = None;
    for index in 0..wheel.len() {
        let file = wheel.by_index(index)?;
        let name = file.enclosed_name().and_then(|name| Some(name.strip_prefix(WHEEL_RUNTIME_FOLDER).ok()?.to_owned()));
        let Some(name) = name.filter(|_| file.is_file()) else { continue };
        let mut header = tar::Header::new_gnu();
        header.set_size(file.size());
        header.set_mode(0o755);
        largest = largest.max(Some((file.size(), name.clone())));
        archive.append_data(&mut header, name, file)?;
    }
    io::Write::flush(&mut archive.into_inner()?)?;
    largest.map(|(_, name)| name).ok_or_else(|| io::Error::other("it holds no runtime"))
}
