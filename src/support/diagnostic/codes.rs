//! The table of finding codes. `docs/checks.md` is generated from it.

use serde::{Deserialize, Serialize};

use super::Blame::{self, Host, Input, Machine, Plugin, Unsupported};
use super::FailureKind::{Assertion, Cleanup, Subject, Timeout};
use super::Severity::{self, Error, Warning};

pub struct Entry {
    pub severity: Severity,
    pub blame: Blame,
    pub meaning: &'static str,
    pub fix: &'static str,
}

macro_rules! codes {
    ($($variant:ident $name:literal $severity:ident $blame:expr, $meaning:literal, $fix:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Code {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            pub fn entry(self) -> Entry {
                match self {
                    $(Self::$variant => Entry { severity: $severity, blame: $blame, meaning: $meaning, fix: $fix },)*
                }
            }
        }
    };
}

codes! {
    InputInvalid "input.invalid" Error Input,
        "A flag, an argument or a file cannot be used, so the command did not start.",
        "correct it; --help describes each flag";
    MachineFailed "machine.failed" Error Machine,
        "This machine kept a command from doing its work.",
        "check its free space, memory and limit on open files, then run again";
    MachineStalled "machine.stalled" Error Machine,
        "The run or its sandbox was suspended, paused or frozen, so what failed afterwards says nothing of the plugin.",
        "run again, and let the run go on without a pause";
    MachineStarved "machine.starved" Error Machine,
        "The machine is short of processor time, memory or space, so a failure says nothing of the plugin.",
        "stop other work, lower --jobs or give the engine more room, then run again";
    SourceInvalid "source.invalid" Error Input,
        "The source does not exist in the registry, or is not a package.",
        "check the name and the version";
    SourceMutable "source.mutable" Error Unsupported,
        "The source can change between runs, so a pass would vouch for nothing.",
        "name an exact version or a 40-digit commit";
    SourceUnavailable "source.unavailable" Error Machine,
        "The source could not be fetched or read.",
        "check the connection and your access to it";
    EngineUnavailable "engine.unavailable" Error Unsupported,
        "No Docker engine answers.",
        "start Docker, or point DOCKER_HOST at an engine that you may use";
    SandboxUnavailable "sandbox.unavailable" Error Unsupported,
        "The embedded sandbox cannot be made on this system.",
        "allow user namespaces, or use Docker";
    SandboxMissingProgram "sandbox.missing-program" Error Unsupported,
        "A check needs a compiler, Git or Chromium, and the sandbox has none.",
        "install it on this machine, or use Docker";
    EngineBaseImage "engine.base-image" Error Machine,
        "The base image is absent and could not be pulled.",
        "pull it with `docker pull`, or name a Debian image with Node in --base-image";
    EngineFailed "engine.failed" Error Machine,
        "The engine or the sandbox failed during the run.",
        "check the engine's health and free space, then run again";
    RegistryDenied "registry.denied" Error Machine,
        "The registry refused your credentials.",
        "check the token for that registry in your .npmrc";
    RegistryUnavailable "registry.unavailable" Error Machine,
        "The registry failed, stalled or sent damaged data, after retries.",
        "check `npm config get registry` and your proxy, then run again";
    RegistryIncomplete "registry.incomplete" Error Machine,
        "The registry lacks the tarball of a version that a lockfile, or the registry itself, lists.",
        "use a registry that has it, or build the plugin elsewhere and test its packed .tgz";
    RegistryOffline "registry.offline" Error Machine,
        "`--offline` is set and something is not in the cache.",
        "run once without --offline";
    NetworkUnreachable "network.unreachable" Error Machine,
        "Packing or installing needs a public host that this machine cannot reach.",
        "check the connection and your proxy; a host on a private network must be named in network.allow";
    RunInterrupted "run.interrupted" Error Machine,
        "A signal ended the run.",
        "run again";
    RunStorage "run.storage" Error Machine,
        "The run directory or the cache could not be written.",
        "free some space, or choose another place with --output or DSH_TEST_CACHE_DIR";
    RunTimeout "run.timeout" Error Plugin(Timeout),
        "The attempt took longer than `timeouts.overallMs`.",
        "make the slow stage faster, or raise timeouts.overallMs";
    RunFlaky "run.flaky" Error Plugin(Assertion),
        "Identical attempts had different outcomes.",
        "compare a passing and a failing attempt under attempts/, and remove the race or the randomness";
    ObserverUnavailable "observer.unavailable" Error Unsupported,
        "A required observer is not available with this runner.",
        "use the Docker runner, or set that observer to `preferred`";

    HostNotFound "host.not-found" Error Unsupported,
        "There is no such version of DSH.",
        "choose one of the versions listed";
    HostUndrivable "host.undrivable" Error Unsupported,
        "A check needs a capability that could not be proved on the bare host, so it did not run.",
        "upgrade dsh-test, or choose another host version; `dsh-test selftest` lists the checks that work on a host";
    CheckInconclusive "check.inconclusive" Error Unsupported,
        "A check on a copy of the home fails in the same way without the plugin, so it says nothing of the plugin.",
        "skip that check, or choose another host version or other companions";
    ProbeFailed "probe.failed" Error Unsupported,
        "The code of dsh-test inside the host threw an error, so a check has no result.",
        "upgrade dsh-test; if the error stays, report it to dsh-test's maintainers";
    HostNode "host.node" Error Machine,
        "The host's `engines.node` excludes the Node that would run it. No plugin code has run.",
        "pull a newer base image, or name one in --base-image";
    HostInstallFailed "host.install-failed" Error Host,
        "The host itself cannot be installed.",
        "choose another host version, or a registry that has all of its packages";
    HostBootFailed "host.boot-failed" Error Host,
        "The bare host fails without the plugin. No plugin code has run.",
        "choose another host version, and check that Node is new enough for it";
    HostMixed "host.mixed" Warning Host,
        "The host's own packages are of different versions.",
        "use a registry that has the whole release, or test a version that it has whole";
    HostUpgradeFailed "host.upgrade-failed" Error Host,
        "The upgrade from the old host fails with no plugin installed, so the plugin is not judged by it.",
        "upgrade from another version";
    HostUpgradeSessions "host.upgrade-sessions" Error Unsupported,
        "With no plugin installed, the new host does not open the old one's sessions, so the plugin's cannot be judged.",
        "upgrade from another version, or pass --skip turn";
    HostDeclared "host.declared" Warning Plugin(Subject),
        "In a matrix, the plugin fails on a host that its `engines.dsh` or its peer ranges cover.",
        "make it work on that host, or narrow the range so that it leaves the host out";
    HostBrowser "host.browser" Error Machine,
        "Chromium could not be installed or started.",
        "if apt cannot reach Debian, check your proxy or name a mirror in DSH_TEST_APT_MIRROR; or pass --skip browser";

    CompanionFailed "companion.failed" Error Unsupported,
        "A companion fails, or two collide, without the plugin.",
        "choose a version of the companion that works on this host, or leave it out";
    ProfileCollision "profile.collision" Error Plugin(Subject),
        "In a rehearsal, plugins fail together that each work alone.",
        "remove one of them";
    ProfileNotJudged "profile.not-judged" Error Unsupported,
        "In a rehearsal, a plugin or a patch needs something that the sandbox lacks, such as its key.",
        "try that part yourself; the rest of the profile was judged without it";
    CompanionCollision "companion.collision" Error Plugin(Subject),
        "The plugin and a companion claim the same row id, service, tool, command or route.",
        "choose a name that starts with the plugin's own, or tell users that the two cannot be installed together";

    CommandTimeout "command.timeout" Error Plugin(Timeout),
        "A pack, install or remove command did not end in time.",
        "make its scripts end without waiting for input, or raise timeouts.installMs";
    OutputFlood "output.flood" Error Plugin(Subject),
        "A command or the host wrote more than 8 MiB to one stream.",
        "log less, or log to a file";
    ResourceMemory "resource.memory" Error Plugin(Subject),
        "A process ran out of memory.",
        "find what grows without bound, or raise --memory";
    ResourcePids "resource.pids" Error Plugin(Subject),
        "The sandbox's limit of processes and threads was reached.",
        "bound the number of child processes and workers";
    ResourceDisk "resource.disk" Error Plugin(Subject),
        "The sandbox's disk is full.",
        "write less, or raise --memory, which also sizes the disk";
    SandboxAgentKilled "sandbox.agent-killed" Error Plugin(Subject),
        "Plugin code killed or stopped the sandbox's agent.",
        "signal only the processes that the plugin started";

    PackageFailed "package.failed" Error Plugin(Subject),
        "The plugin's build or pack failed.",
        "make it pack in a clean checkout, or give the command that builds it in subject.build";
    PackageBuildSkipped "package.build-skipped" Warning Plugin(Subject),
        "The build needs something that cannot be had here, so the files already built were packed.",
        "take devDependencies from the registry, so that a clean checkout builds";
    PackageChecksFailed "package.checks-failed" Warning Plugin(Subject),
        "A publishing script that runs tests or other checks failed, so the plugin was built and packed without it.",
        "make the script pass in a clean checkout; until it does, publishing from one fails";
    PackageNotBuilt "package.not-built" Warning Plugin(Subject),
        "Publishing alone does not build the plugin, so its `build` script was run first.",
        "add \"prepack\": \"npm run build\" to the scripts in package.json, so that no release goes out unbuilt";
    PackageOutsideLink "package.outside-link" Warning Plugin(Subject),
        "A symlink leads outside the source, and was left out.",
        "copy the file into the project";
    TarballNoBundle "tarball.no-bundle" Error Plugin(Subject),
        "The manifest has no `dsh.bundle`, so DSH installs the package and never loads it.",
        "add \"dsh\": { \"bundle\": { \"patch\": \"./cordis.patch.yml\" } } to package.json";
    TarballMissingPatch "tarball.missing-patch" Error Plugin(Subject),
        "The patch file is not in the tarball.",
        "add it to \"files\" in package.json";
    TarballInvalidPatch "tarball.invalid-patch" Error Plugin(Subject),
        "The patch file is not a YAML list of patches.",
        "correct the file at the line given";
    TarballMissingEntry "tarball.missing-entry" Error Plugin(Subject),
        "An entry point is not in the tarball.",
        "add it to \"files\"; if it is built, build it in `prepack`, or give the command in subject.build";
    TarballMissingClient "tarball.missing-client" Error Plugin(Subject),
        "The browser bundle is not in the tarball.",
        "export it as \"./client\" and add it to \"files\"; build it in `prepack`, or give the command in subject.build";
    TarballMissingImport "tarball.missing-import" Error Plugin(Subject),
        "Packed code imports a file that is not in the tarball.",
        "add it to \"files\" in package.json, or correct the path";
    TarballUndeclaredImport "tarball.undeclared-import" Warning Plugin(Subject),
        "Packed code imports a package that package.json does not depend on, so it works only where something else brings it.",
        "add it to \"dependencies\" in package.json, or bundle it";
    TarballSyntax "tarball.syntax" Error Plugin(Subject),
        "A module that the plugin loads does not parse.",
        "correct it, or ship compiled JavaScript";
    TarballManifestBom "tarball.manifest-bom" Error Plugin(Subject),
        "package.json starts with a byte order mark, which DSH cannot read.",
        "save package.json as UTF-8 without a BOM";
    TarballLocalDependency "tarball.local-dependency" Error Plugin(Subject),
        "A dependency points into the author's machine or workspace.",
        "depend on a published version, or bundle it";
    TarballCredential "tarball.credential" Error Plugin(Subject),
        "The tarball holds a credential.",
        "leave the file out of \"files\", and revoke the credential if it was ever published";

    InstallFailed "install.failed" Error Plugin(Subject),
        "`dsh plugin add` failed.",
        "correct what the package manager reports";
    InstallScriptFailed "install.script-failed" Error Plugin(Subject),
        "An install script failed.",
        "make the script work on a clean machine, or do its work before packing";
    InstallMissingDependency "install.missing-dependency" Error Plugin(Subject),
        "The registry has no such dependency, or no such version of it.",
        "publish it or correct the range; for a private package, configure its registry in your .npmrc";
    InstallIncompatible "install.incompatible" Error Plugin(Subject),
        "The host refuses the plugin, whose declared host range excludes it.",
        "widen engines.dsh and the peer ranges to cover this host";
    InstallNeedsApproval "install.needs-approval" Warning Plugin(Subject),
        "A plain `dsh plugin add` fails until the user approves build scripts.",
        "ship without install scripts, or tell users what to put under allowBuilds";
    InstallFreshDependency "install.fresh-dependency" Warning Plugin(Subject),
        "A dependency is younger than pnpm's minimum release age.",
        "wait a day before releasing, or allow an older version of it";
    InstallDuplicateHostPackage "install.duplicate-host-package" Error Plugin(Subject),
        "The plugin brings a second copy of a host package. Only a warning if that package keeps no private symbol or table.",
        "move it from dependencies to peerDependencies";
    AssembleFailed "assemble.failed" Error Plugin(Subject),
        "The host cannot compose its configuration with the plugin's patch.",
        "correct the patch file";
    AssembleDuplicateRow "assemble.duplicate-row" Error Plugin(Subject),
        "Two rows have the same id.",
        "give each row an id of its own, starting with the plugin's name";
    AssemblePatchIgnored "assemble.patch-ignored" Warning Plugin(Subject),
        "The host ignores a part of the patch, such as one aimed at a row that does not exist.",
        "correct the row id, or remove that part";
    ExpectMissing "expect.missing" Error Plugin(Assertion),
        "An expected row, service, tool or skill is not there.",
        "register it under that name, or correct the scenario";

    BootRowFailed "boot.row-failed" Error Plugin(Subject),
        "A row threw while starting.",
        "correct the error; if the plugin needs settings, give them under `config` or `env` in the scenario";
    BootImportFailed "boot.import-failed" Error Plugin(Subject),
        "A row's module could not be imported.",
        "check the row's name, the packed files, the dependencies, and that this host exports what is imported";
    BootMissingService "boot.missing-service" Error Plugin(Subject),
        "A row waits for a service that nothing provides.",
        "correct the name in `inject`, or ask for an optional service with ctx.inject([...], callback)";
    BootRowRefused "boot.row-refused" Error Plugin(Subject),
        "A row is in the configuration, and the host did not load it.",
        "see the host's warning; usually engines.dsh or a peer range excludes this host";
    BootTimeout "boot.timeout" Error Plugin(Timeout),
        "The host did not finish starting.",
        "return from `apply` and do slow work in the background, or raise timeouts.bootMs";
    BootExited "boot.exited" Error Plugin(Subject),
        "The host ended while starting.",
        "handle the error, and never call process.exit from a plugin";
    BootUnexpectedSuccess "boot.unexpected-success" Error Plugin(Assertion),
        "The scenario expects the boot to fail, and it succeeded.",
        "set expect.boot to `success`, or make the plugin refuse to start";

    InventoryInvalidTool "inventory.invalid-tool" Error Plugin(Subject),
        "A tool's name or parameter schema is one that model APIs refuse.",
        "use 1 to 64 letters, digits, `_` or `-`, and a JSON Schema whose type is \"object\"";
    InventoryChildFailed "inventory.child-failed" Error Plugin(Subject),
        "A fiber inside a row failed, which the host does not print.",
        "correct the error";
    InventoryAgentFailed "inventory.agent-failed" Error Plugin(Subject),
        "With the plugin installed, an agent cannot be created or cannot list its tools.",
        "correct the error in the plugin's preset, hook or tool definition";
    InventoryEmpty "inventory.empty" Warning Plugin(Assertion),
        "The plugin adds nothing that can be seen, so the pass proves little.",
        "if it should add something, name it under `expect`; if it needs settings, give them under `config`";
    InventorySuspectText "inventory.suspect-text" Warning Plugin(Subject),
        "A tool's description or schema hides text, or tells the model to act against its user.",
        "reword it, so that it only describes the tool";
    ContractBreaking "contract.breaking" Error Plugin(Assertion),
        "A tool differs from `expect.contract` in a way that can make a working call fail.",
        "undo the change; if it is meant, replace the snapshot with the one in the evidence";
    ContractDangerous "contract.dangerous" Warning Plugin(Assertion),
        "A tool differs from `expect.contract` in a way that can make a model act differently.",
        "if the change is meant, replace the snapshot with the one in the evidence";
    McpUnbound "mcp.unbound" Error Plugin(Assertion),
        "A row under `mcp` is not in the configuration, or has no `serverName` in plain text.",
        "name a row of DSH's MCP client; if its serverName is an expression, give serverName under `mcp` too";
    McpRevision "mcp.revision" Error Input,
        "A cassette is of a revision of MCP that this host does not speak.",
        "record it through this host, or with a client that begins with a handshake for 2025-11-25 or earlier";
    McpMiss "mcp.miss" Error Plugin(Assertion),
        "The host sent an MCP request that its cassette has no answer to.",
        "record that request too, or name the part that may differ under `volatile`";
    MockUnmatched "mock.unmatched" Error Plugin(Assertion),
        "The plugin sent a mocked host a request that none of its routes fits.",
        "correct the request, or add a route for it under `mocks`";
    MockUnavailable "mock.unavailable" Error Unsupported,
        "The scenario has mocks, and this runner cannot send a host's name to them.",
        "use the Docker runner";
    HttpMismatch "http.mismatch" Error Plugin(Assertion),
        "A route did not answer as the scenario expects.",
        "correct the handler or the scenario";
    BrowserLoadFailed "browser.load-failed" Error Plugin(Subject),
        "The web UI does not load with the plugin's client.",
        "correct the error; register the client under the package's name, and require only modules that this host serves";
    BrowserSlotError "browser.slot-error" Error Plugin(Subject),
        "A slot of the web UI failed to render.",
        "correct the component; the screenshot shows where";
    BrowserException "browser.exception" Error Plugin(Subject),
        "The client threw an exception that nothing caught.",
        "correct or catch the error";
    BrowserConsoleError "browser.console-error" Warning Plugin(Subject),
        "The page logs an error that the bare host's page does not.",
        "correct the error, or log it at a lower level";
    BrowserUnknownSlot "browser.unknown-slot" Warning Plugin(Subject),
        "The client waits for a slot that nothing declares, so that part of it never shows.",
        "use a slot that this host has; ignore this if the slot is another plugin's or another host's";
    BrowserElementMissing "browser.element-missing" Error Plugin(Assertion),
        "An expected element or text is not on the page.",
        "check the slot's name on this host, and the selector";
    BrowserCovered "browser.covered" Warning Plugin(Subject),
        "Something takes the clicks of the host's controls. An error if none of them can be clicked.",
        "give the layer `pointer-events: none`, or move it off the controls; the screenshot shows where";
    BrowserMessageBox "browser.message-box" Error Plugin(Subject),
        "The message box goes away when a command is typed.",
        "leave the nodes that React owns alone, and add to the message box through its slots";
    BrowserNoUi "browser.no-ui" Error Unsupported,
        "The plugin has a client, or the scenario checks the page, and the chosen profile has no web UI.",
        "use the web profile, or pass --skip browser";
    BrowserHostUi "browser.host-ui" Error Unsupported,
        "The bare host's web UI does not load, so the plugin's client cannot be judged.",
        "choose another host version, or pass --skip browser";
    BrowserSmokeUnsupported "browser.smoke-unsupported" Error Unsupported,
        "`browser.smoke` asks for a status text that an idle page does not show.",
        "replace browser.smoke with browser.expect: [{ selector: ..., text: ... }]";

    ExerciseFailed "exercise.failed" Error Plugin(Assertion),
        "A tool or command returned an error.",
        "correct it or its arguments; if the error is intended, declare it: expect: { error: ... }";
    ExerciseTimeout "exercise.timeout" Error Plugin(Timeout),
        "A tool or command did not return in time.",
        "make it return and honour its abort signal, or raise the exercise's timeoutMs";
    ExerciseMismatch "exercise.mismatch" Error Plugin(Assertion),
        "A result is not what the scenario expects.",
        "correct the plugin or the expectation";
    ExercisePastLimit "exercise.past-limit" Error Unsupported,
        "An expectation cannot be judged: the result is over 3 MiB as JSON, or a whole number does not fit in 64 bits.",
        "ask for a smaller result, or expect only text that its start contains";
    ExerciseNeedsApproval "exercise.needs-approval" Error Plugin(Assertion),
        "A call asks for approval, and the scenario gives no answer.",
        "add `approval: allow` or `approval: deny` to the exercise";
    TestFile "test.file" Error Plugin(Assertion),
        "A file that a test reads is absent, is there though it should not be, or holds something else.",
        "correct the plugin or the expectation";
    TestConversation "test.conversation" Error Plugin(Assertion),
        "The model was not sent what a test expects, or the turn did not go as the test has it.",
        "correct the plugin or the expectation; report.html shows what the model was sent";
    TestCapture "test.capture" Error Plugin(Assertion),
        "A result does not have the part that a test captures.",
        "correct the plugin, or the pointer or pattern under `capture`";
    TurnFailed "turn.failed" Error Plugin(Subject),
        "An agent turn that works on the bare host fails with the plugin.",
        "check the plugin's hooks on agents, messages and tools against this host";
    TurnDenied "turn.denied" Warning Plugin(Subject),
        "A hook of the plugin denies the agent a harmless built-in tool, as a strict policy may.",
        "if that is meant, configure the row to allow `read` in the scenario, or pass --skip turn";
    TurnUnreachable "turn.unreachable" Error Unsupported,
        "The plugin routes model requests away from the scripted endpoint, or hides every tool that a turn can use.",
        "pass --skip turn, or point the plugin at $DEEPSEEK_BASE_URL";
    SessionUnreadable "session.unreadable" Error Plugin(Subject),
        "A session that was used with the plugin no longer opens.",
        "keep the plugin's data out of the session log, or mark its events as ignorable";
    LingerCrashed "linger.crashed" Error Plugin(Subject),
        "The host died after it had started.",
        "catch errors in timers, promises and child processes";
    LingerUnresponsive "linger.unresponsive" Error Plugin(Timeout),
        "The host stopped answering after it had started.",
        "move long synchronous work off the event loop, and let hooks return";
    DisposeStuck "dispose.stuck" Error Plugin(Timeout),
        "A row's clean-up does not finish, so the host is forced out.",
        "make each dispose function settle; close open connections before waiting for a server";
    ToggleLeak "toggle.leak" Error Plugin(Cleanup),
        "Something stays registered while the plugin is disabled.",
        "register it inside ctx.effect(() => ...) and return the disposer";
    ToggleResourceLeak "toggle.resource-leak" Warning Plugin(Cleanup),
        "Each time the plugin is enabled, it leaves another timer, listener, process or port.",
        "start it inside ctx.effect(() => ...) and stop it in the disposer";
    ToggleGlobal "toggle.global" Warning Plugin(Cleanup),
        "Something that the whole process shares, such as `fetch` or its dispatcher, stays replaced when the plugin is disabled.",
        "use your own for your own requests; if you must replace it, put the old one back in the disposer";
    ToggleFailed "toggle.failed" Error Plugin(Subject),
        "The plugin does not come back after being disabled and enabled.",
        "release on dispose all that `apply` takes, and keep no state at module level";

    CallsInvalidOutput "calls.invalid-output" Warning Plugin(Subject),
        "The host refuses what a tool returns. An error if the tool needs no arguments and never succeeded.",
        "make the result and `output.schema` agree; return only JSON, with no undefined value";
    CallsThrew "calls.threw" Warning Plugin(Subject),
        "A call with made-up arguments hit a programming error, or misused the host. An error if a programming error stops a tool that needs no arguments and never succeeded.",
        "correct the error; for input that cannot be used, throw an error that says why";
    CallsHang "calls.hang" Warning Plugin(Timeout),
        "A call with made-up arguments does not return, even when it is cancelled.",
        "make it return and honour its abort signal, or list it under calls.exclude";
    CallsCrashed "calls.crashed" Error Plugin(Subject),
        "The host died of a call with made-up arguments. Only a warning if it printed no error, since that may be meant.",
        "catch errors in promises, streams and child processes; if it is meant to end the host, list it under calls.exclude";
    CallsUserMachine "calls.user-machine" Warning Plugin(Subject),
        "A call fails only because the sandbox is like a user's machine, such as by having no `DSH_HOME`.",
        "do not rely on DSH_HOME, on the working directory or on a plain path";
    HistoryRepeatedId "history.repeated-id" Error Plugin(Subject),
        "Two messages of a session have the same id, so the web UI cannot show the session. Only a warning on a newer host, which can.",
        "give each message an id of its own, such as crypto.randomUUID()";
    HistoryProjection "history.projection" Error Plugin(Subject),
        "A view of the session throws, so the web UI cannot open the session.",
        "make each projection accept every event, and return what its schema says";
    HistoryCompaction "history.compaction" Error Plugin(Subject),
        "`/compact` fails. Only a warning if the plugin compacts by itself, or needs a model that is not here.",
        "check what the plugin's hooks do to a request that is not a turn's, and the messages that it adds";
    PromptBraces "prompt.braces" Error Plugin(Subject),
        "Turns fail once the user has written double braces, which the host reads as a variable in a prompt.",
        "put quoted text into the prompt through ctx.systemPrompt.variable, whose value the host does not scan";
    PromptPreset "prompt.preset" Error Plugin(Subject),
        "A turn fails in one of the host's other presets, such as the one that puts tool descriptions in the prompt.",
        "take double braces out of the descriptions of tools and parameters, or correct the error";
    PromptUnstable "prompt.unstable" Warning Plugin(Subject),
        "The system text or the tool list changes at every turn, so the provider's prefix cache does not cover it.",
        "give what changes with ctx.systemPrompt.context, which the host adds after the history";
    PromptMixed "prompt.mixed-sessions" Warning Plugin(Subject),
        "A request of one session holds what the user said in another. A memory plugin does so on purpose.",
        "unless that is meant, keep the state for each session, such as in a WeakMap by agent";
    PromptObject "prompt.object-text" Warning Plugin(Subject),
        "The model is sent `[object Object]`.",
        "turn the value into text with JSON.stringify, or pick the field that is meant";
    RoutesUnfenced "routes.unfenced" Warning Plugin(Subject),
        "A route answers a page of another site, which the host's own API refuses.",
        "answer 403 unless the Host header is loopback, and an Origin header, if there is one, names that same host";
    RoutesListener "routes.public-listener" Warning Plugin(Subject),
        "A server listens on every address, so other machines can reach it.",
        "listen on 127.0.0.1, unless the user has asked for more";
    HeadlessFailed "headless.failed" Warning Plugin(Subject),
        "A run of `dsh --profile headless` fails with the plugin.",
        "correct the error, or pass --skip headless if the plugin is not meant for that profile";
    HeadlessNoExit "headless.no-exit" Warning Plugin(Timeout),
        "A run of `dsh --profile headless` has its answer, and does not exit.",
        "close each socket, watcher, child process and timer on dispose, or unref() it";
    HeadlessStdout "headless.stdout" Warning Plugin(Subject),
        "The plugin prints to standard output, which is the answer in a headless run and the protocol under ACP.",
        "log with ctx.logger or console.error";
    HomesIgnored "homes.ignored" Warning Plugin(Subject),
        "The plugin writes under `~/.dsh`, although `DSH_HOME` names another folder.",
        "find the DSH home as the host does: process.env.DSH_HOME || join(homedir(), '.dsh')";
    HomesFailed "homes.failed" Warning Plugin(Subject),
        "The host does not work with the plugin once `DSH_HOME` names another folder.",
        "find the DSH home as the host does: process.env.DSH_HOME || join(homedir(), '.dsh')";
    CrashSecondHost "crash.second-host" Warning Plugin(Subject),
        "A second host does not work beside the first, in the same home.",
        "when the lock or the port is taken, go on without that part, or take a free port";
    CrashNoRecovery "crash.no-recovery" Warning Plugin(Subject),
        "The host does not work again after it was killed.",
        "take over a lock whose process has gone, and replace files by renaming a finished copy";
    PatchesSettingLost "patches.setting-lost" Warning Plugin(Subject),
        "A patch replaces the whole `config` of a row of the host, and so drops a setting or an expression of that row.",
        "repeat the row's other settings in the patch, with their !!js expressions";
    PatchesOffFails "patches.off-fails" Warning Plugin(Subject),
        "With the plugin's rows turned off, what its patch does to the host's rows keeps the host from working.",
        "leave the host's row on and extend it, or tell users to remove the plugin and not to turn it off";
    IdleBusy "idle.busy" Warning Plugin(Timeout),
        "The host keeps using the processor while nothing is happening.",
        "wait for events, or poll less often";
    IdleStall "idle.stall" Warning Plugin(Timeout),
        "The host's event loop was blocked for a second or more, in which it answers nobody.",
        "use asynchronous calls, or move the work into a worker";

    StateInsidePackage "state.inside-package" Warning Plugin(Subject),
        "The plugin writes into its own package folder, which an update replaces.",
        "keep data under $DSH_HOME, and declare it in expect.keeps";
    UpdateVanished "update.vanished" Warning Plugin(Subject),
        "The old version offers something that the new one does not.",
        "if that is not meant, look for an error that is caught and ignored, and name it under `expect`";
    ParityEvidence "parity.stale-evidence" Error Plugin(Assertion),
        "A file that the parity manifest names is not packed, or has another hash.",
        "correct the manifest, or pack the file";
    ParityNoOutcome "parity.no-outcome" Error Plugin(Assertion),
        "An action cannot be run on one surface, or gives no outcome there.",
        "give the surface the action's id, and have it answer with success, result and both state versions";
    ParityMismatch "parity.mismatch" Error Plugin(Assertion),
        "What an action did on one surface is not what its case expects.",
        "have the surface pass the request to the core unchanged, or correct the case";
    ParityDivergence "parity.divergence" Error Plugin(Assertion),
        "The surfaces do not agree on what one case does.",
        "move what only one surface does into the core";
    ParityUnconfirmed "parity.unconfirmed" Error Plugin(Assertion),
        "An action that requires confirmation succeeds, or changes its state, without one.",
        "refuse it in the core unless the user has confirmed";
    ParityStaleWrite "parity.stale-write" Error Plugin(Assertion),
        "A request with a stale version changes the state.",
        "compare the versions before anything is written";
    UpdateBreaking "update.breaking" Warning Plugin(Subject),
        "A call that the old version's tool took may be refused by the new one's.",
        "accept the old arguments too, or tell users of the change";
    UpdateStateLost "update.state-lost" Error Plugin(Subject),
        "The update destroyed data that the old version kept in its package folder.",
        "keep data under $DSH_HOME, and declare it in expect.keeps";
    UpdateNotApplied "update.not-applied" Error Plugin(Subject),
        "After the update, the profile does not hold the new version.",
        "give the new release a version of its own, under the same package name";

    UninstallFailed "uninstall.failed" Error Plugin(Subject),
        "`dsh plugin remove` failed.",
        "correct what the package manager reports";
    ResiduePackage "residue.package" Error Plugin(Cleanup),
        "A package or bundle is still in the profile after removal.",
        "do not install packages into the profile, or edit its manifest, from the plugin";
    ResidueFile "residue.file" Error Plugin(Cleanup),
        "A file outlives the plugin.",
        "if it is meant to stay, as users' data is, declare it in expect.keeps; otherwise do not create it";
    ResidueChanged "residue.changed" Error Plugin(Cleanup),
        "A file of the user's or the host's stays changed or removed.",
        "leave it alone; if users want that change, declare it in expect.keeps";
    ResidueTemporary "residue.temporary" Warning Plugin(Cleanup),
        "A temporary file outlives the plugin.",
        "remove it once it has served, or declare it in expect.keeps";
    ResidueDirectory "residue.directory" Warning Plugin(Cleanup),
        "An empty directory outlives the plugin.",
        "create it only when there is something to store, or declare it in expect.keeps";
    ResidueTooMany "residue.too-many" Error Plugin(Cleanup),
        "There are more files than the observer can follow.",
        "write fewer files, or set observers.filesystem to `off`";
    ResidueProcess "residue.process" Error Plugin(Cleanup),
        "A process outlives the host.",
        "stop it on dispose: ctx.effect(() => () => child.kill())";
    ResiduePort "residue.port" Error Plugin(Cleanup),
        "A port is still open after the host has ended.",
        "stop the process that listens on it, on dispose";
    ResidueRegistration "residue.registration" Error Plugin(Cleanup),
        "After removal, the host does not offer what the bare host does.",
        "make changes in the bundle's own patch, not in the user's files";
    CanaryLog "canary.log" Error Plugin(Subject),
        "A secret from the environment appears in the output or in a result.",
        "never print the environment or values from it";
    CanaryFile "canary.file" Error Plugin(Subject),
        "A secret from the environment was written to a file.",
        "never store the environment or values from it";
    SecretPrinted "secret.printed" Warning Plugin(Subject),
        "A secret that the scenario gives under `env` or `config` appears in the output or in a result.",
        "leave the value out of logs, errors and results; say only whether it is set";
    NetworkPrivate "network.private" Warning Machine,
        "A host in `network.allow` leads to this machine or a private network, which a scenario alone cannot open.",
        "if you trust the plugin and its scenario, list the exact name and pass --allow-private-hosts";
    NetworkBlocked "network.blocked" Warning Plugin(Subject),
        "At run time the plugin tried to reach a host outside `network.allow`. An error if the observer is `required`.",
        "remove the request, or declare the host in network.allow";
}
