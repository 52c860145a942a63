//! Many hosts and many plugins.

mod survey;
mod survey_credentials;
mod survey_desk;
mod survey_whole;
