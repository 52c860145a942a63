//! Whole attempts on the fake backend. They are simulations, which take milliseconds and need no engine.

mod blame;
mod codes;
mod edits;
mod play;
mod recorded;
mod routes;
mod secrets;
