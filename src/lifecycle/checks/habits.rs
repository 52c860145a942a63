//! Failures that may come only of the sandbox being like a user's machine.

use crate::dsh::{Habit, messages};
use crate::support::diagnostic::{Code, Diagnostic};

/// Whether a path or a variable can cause it. Trying again is not worth its time for the others.
pub fn may_cause(error: &Diagnostic) -> bool {
    use Code::*;
    let is_of_running_code = matches!(
        error.code,
        InstallScriptFailed
            | BootRowFailed
            | BootImportFailed
            | BootExited
            | LingerCrashed
            | InventoryChildFailed
            | InventoryAgentFailed
            | ExpectMissing
            | HttpMismatch
            | ExerciseFailed
            | ExerciseMismatch
            | TestFile
            | TurnFailed
            | BrowserElementMissing
            | ParityNoOutcome
    );
    is_of_running_code && !is_toolchains(error) && messages::taken_name(&error.details.quoted).is_none()
}

/// node-gyp and make cannot build under a path with a space, whatever the add-on.
pub fn is_toolchains(error: &Diagnostic) -> bool {
    matches!(error.code, Code::InstallScriptFailed | Code::CompanionFailed)
        && messages::names_a_toolchain(&error.message)
}

pub fn caused_by(error: &mut Diagnostic, habit: Habit) {
    let (headline, rest) = error.message.split_at(error.headline().len());
    error.message = format!("{headline}\nit fails only when {}{rest}", habit.describe());
    habit.fix().clone_into(&mut error.fix);
}
