use crate::cli::Refusal;
use crate::report::Verdict;

#[derive(clap::Args)]
pub struct Options {}

impl Options {
    pub fn run(self) -> Result<Verdict, Refusal> {
        Err(Refusal::invalid("not built yet"))
    }
}
