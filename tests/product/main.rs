//! Runs the built `tickswarm` command as a user would, against real processes on loopback.
//!
//! These tests run in real time on a shared machine, so they check counts and wide bounds only.

mod accounts;
mod capacity;
mod check;
mod described;
mod faults;
mod frameworks;
mod kcp;
mod layers;
mod live;
mod lua;
mod minecraft;
mod mishaps;
mod mms;
mod practice_minecraft;
mod profiles;
mod results;
mod run;
mod secrets;
mod server_figures;
mod shards;
mod support;
mod terminal;
mod terrain;
mod versus;
