//! What several protocols do alike.

pub mod relay;
mod requests;
mod web;

pub use requests::{OpenRequests, Request};
pub use web::{WebStep, json_body};
