use crate::cli::Refusal;
use crate::report::Verdict;

#[derive(clap::Subcommand)]
pub enum Command {
    Unbuilt,
}

impl Command {
    pub fn run(self) -> Result<Verdict, Refusal> {
        Err(Refusal::invalid("not built yet"))
    }
}
