//! What several protocols do alike.

pub mod relay;
