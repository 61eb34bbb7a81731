//! A web request that a session asks for, and its response.

use std::sync::Arc;
use std::time::Duration;

#[derive(Clone)]
pub struct WebRequest {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    /// False for a download, whose body is streamed, counted and thrown away.
    pub keep_body: bool,
    /// PEM certificates to trust beside the system's.
    pub private_authority: Option<Arc<str>>,
    pub timeout: Duration,
}

impl WebRequest {
    pub fn get(url: impl Into<String>, timeout: Duration) -> Self {
        Self {
            method: "GET".to_owned(),
            url: url.into(),
            headers: Vec::new(),
            body: Vec::new(),
            keep_body: true,
            private_authority: None,
            timeout,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct WebResponse {
    pub status: u16,
    pub body: Vec<u8>,
    /// The body's length, also where it was thrown away.
    pub body_bytes: u64,
    /// Each cookie that it sets, as `name=value`.
    pub cookies: Vec<String>,
}
