//! Tests whether a DeepSeek Harness plugin works for its users and leaves cleanly.

mod gateway;
mod subject;

mod finding;
mod report;
mod scenario;

mod redact;
mod render;
