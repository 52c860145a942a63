//! Many hosts and many plugins.

mod companion_inputs;
mod companions;
mod host_matrix;
mod host_upgrade;
mod survey;
mod survey_credentials;
mod survey_desk;
mod survey_whole;
