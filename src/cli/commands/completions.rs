//! `dsh-test completions`.

use std::io::{ErrorKind, Write};

use clap::builder::PossibleValuesParser;
use clap::{Command, CommandFactory};
use clap_complete::Shell;

use crate::cli::flags::CommandLine;
use crate::support::diagnostic::{Code, Diagnostic, Verdict};

const NAME: &str = "dsh-test";

const EXAMPLES: &str = "\
Examples:
  source <(dsh-test completions bash)    in ~/.bashrc
  source <(dsh-test completions zsh)     in ~/.zshrc, after compinit
  dsh-test completions fish > ~/.config/fish/completions/dsh-test.fish
  dsh-test completions powershell | Out-String | Invoke-Expression";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// The shell that will read the script
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Options {
    pub fn run(self) -> Result<Verdict, Diagnostic> {
        // The generator panics if it cannot write.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut for_people(), NAME, &mut script);
        // For Bash it spells a hyphen in the program's name in two ways, and then no subcommand's flags complete.
        let script = String::from_utf8_lossy(&script).replace("dsh__subcmd__test", "dsh__test");
        match std::io::stdout().write_all(script.as_bytes()) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Diagnostic::machine(format!("cannot write the script: {error}")))
            }
            _ => Ok(Verdict::Passed),
        }
    }
}

/// The command line without its hidden subcommands, which the generator would offer, and with the codes of `explain`.
fn for_people() -> Command {
    let codes = || PossibleValuesParser::new(Code::ALL.iter().map(|code| code.as_str()));
    let whole = CommandLine::command()
        .mut_subcommand("explain", |explain| explain.mut_arg("code", |code| code.value_parser(codes())));
    Command::new(NAME)
        .version(env!("CARGO_PKG_VERSION"))
        .args(whole.get_arguments().cloned())
        .subcommands(whole.get_subcommands().filter(|command| !command.is_hide_set()).cloned())
}
