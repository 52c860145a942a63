//! `dsh-test mcp bridge`.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::cli::flags::Flags;
use crate::integrations::bridge::Service;
use crate::mcp::bridge::server::DEFAULT_PREFIX;
use crate::scenario::Dsh;
use crate::support::diagnostic::{Diagnostic, Verdict};

const EXAMPLES: &str = "\
Examples:
  claude mcp add notes -- dsh-test mcp bridge ./notes --dsh 0.1.0-rc.8
  dsh-test mcp bridge . --dsh 0.1.0-rc.8 --listen 127.0.0.1:6402

Any address but loopback needs a bearer token in DSH_TEST_BRIDGE_TOKEN. Exit codes are those of a test run.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// The plugin, as for a test run [default: the scenario's, or .]
    source: Option<String>,
    /// The host [default: the scenario's first]
    #[arg(long, value_name = "VERSION", value_parser = Dsh::parse)]
    dsh: Option<Dsh>,
    /// Serve Streamable HTTP at /mcp here, and not standard input and output
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// The host's tools to serve besides the plugin's [default: read,glob,grep,web_search]
    #[arg(long, value_name = "TOOL", value_delimiter = ',')]
    allow: Option<Vec<String>>,
    /// Say yes when a tool asks for approval, which is otherwise denied
    #[arg(long)]
    approve: bool,
    /// What each tool's name starts with
    #[arg(long, value_name = "TEXT", default_value = DEFAULT_PREFIX)]
    prefix: String,
    /// The scenario, for its configuration, companions, cassettes and network [default: as for a test run]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// An empty or absent directory for the reports and logs [default: .dsh-testkit/runs/<run id>]
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Further flags of a test run, such as --no-config, --with or --offline
    #[arg(last = true, value_name = "FLAGS")]
    flags: Vec<OsString>,
}

impl Options {
    pub fn run(self) -> Result<Verdict, Diagnostic> {
        let mut flags = Flags::of_words(self.flags, "dsh-test --help lists the flags")?;
        if flags.unsafe_local
            || flags.shell_on_failure
            || flags.watch
            || flags.all
            || flags.coverage
            || flags.json
            || flags.case.is_some()
        {
            return Err(Diagnostic::input(
                "the bridge takes none of --unsafe-local, --shell-on-failure, --watch, --all, --coverage, --json and --case",
                "leave that flag out",
            ));
        }
        flags.dsh.extend(self.dsh);
        flags.source = self.source.or(flags.source);
        flags.config.extend(self.config);
        flags.output = self.output.or(flags.output);
        Service { listen: self.listen, allow: self.allow, approve: self.approve, prefix: self.prefix }
            .run(flags.options())
    }
}
