//! What a player does, in no protocol's terms.

mod walker;
