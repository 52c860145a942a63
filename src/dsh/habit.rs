//! The ways in which users' machines differ from an author's test set-up. A sandbox has them all.

use strum::VariantArray;

#[derive(Clone, Copy, Debug, PartialEq, Eq, VariantArray)]
pub enum Habit {
    NoVariable,
    StartsElsewhere,
    SpaceInHome,
    ChineseInHome,
}

impl Habit {
    pub const ALL: &[Self] = Self::VARIANTS;
    /// All but those of the home's path.
    pub const PLAIN_PATH: &[Self] = &[Self::NoVariable, Self::StartsElsewhere];

    /// Completes "it fails only when …".
    pub fn describe(self) -> &'static str {
        match self {
            Self::NoVariable => "DSH_HOME is not set, as on most users' machines",
            Self::StartsElsewhere => "the host's working directory is not the session's workspace",
            Self::SpaceInHome => "the path of the user's home has a space in it",
            Self::ChineseInHome => "the path of the user's home has a character outside ASCII, such as a Chinese one",
        }
    }

    pub fn fix(self) -> &'static str {
        match self {
            Self::NoVariable => "find the DSH home as the host does: process.env.DSH_HOME || join(homedir(), '.dsh')",
            Self::StartsElsewhere => "take the project's folder from agent.session.header.cwd, not from process.cwd()",
            Self::SpaceInHome | Self::ChineseInHome => {
                "turn a file URL into a path with fileURLToPath, and pass paths to programs as arguments, not through a shell"
            }
        }
    }

    /// The name of the user's home folder.
    pub fn home_name(habits: &[Self]) -> String {
        let separator = if habits.contains(&Self::SpaceInHome) { " " } else { "-" };
        format!("home{separator}{}", if habits.contains(&Self::ChineseInHome) { "家" } else { "dir" })
    }
}
