//! Drives the server on a virtual clock.
