//! Minecraft Java Edition, in every release from 1.8 on.

pub mod ids;
pub mod terrain;
pub mod uuid;
pub mod wire;
