//! Reads the certificates of a private authority, and makes a TLS client that trusts them.

use std::sync::Arc;

use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::{Node, Problem, read_text};

/// `written` is the value of the table's `authority`: the path of a PEM file, or the PEM text itself.
pub fn read_authority(table: &Node, written: Option<&str>) -> Result<Option<Arc<str>>, Problem> {
    written
        .map(|it| read_pem(&table.at("authority"), it))
        .transpose()
}

fn read_pem(node: &Node, written: &str) -> Result<Arc<str>, Problem> {
    let text = if written.contains("-----BEGIN") {
        written.to_owned()
    } else {
        read_text(&node.path(written), 4).map_err(|problem| {
            node.problem(format_args!("{problem} (a PEM certificate is needed)"))
        })?
    };
    // Text that was pasted into a profile is often indented.
    let text: String = text.lines().flat_map(|line| [line.trim(), "\n"]).collect();
    let mut roots = RootCertStore::empty();
    let all_read = CertificateDer::pem_slice_iter(text.as_bytes())
        .all(|certificate| certificate.is_ok_and(|parsed| roots.add(parsed).is_ok()));
    if !all_read || roots.is_empty() {
        return Err(node.problem(
            "is not a PEM certificate; give a file or text with a whole -----BEGIN CERTIFICATE----- block",
        ));
    }
    Ok(text.into())
}

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds far faster than aws-lc"
)]
pub fn tls_ciphers() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// `authority` is from `read_authority`.
pub fn tls_client(
    of_system: Vec<CertificateDer<'static>>,
    authority: Option<&str>,
) -> rustls::ClientConfig {
    let mut roots = RootCertStore::empty();
    let private = CertificateDer::pem_slice_iter(authority.unwrap_or_default().as_bytes());
    roots.add_parsable_certificates(of_system.into_iter().chain(private.flatten()));
    let mut config = rustls::ClientConfig::builder_with_provider(tls_ciphers())
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions")
        .with_root_certificates(roots)
        .with_no_client_auth();
    // Separate players share no TLS session, so each costs the server a full handshake.
    config.resumption = rustls::client::Resumption::disabled();
    config
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_and_indented_text_read_alike_and_a_key_is_refused() {
        let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        let (node, pem) = (Node::default(), made.cert.pem());
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("\u{feff}{}", pem.replace('\n', "\r\n"))).unwrap();
        for written in [
            file.path().to_str().unwrap(),
            pem.replace('\n', "\n  ").trim(),
        ] {
            assert_eq!(*read_pem(&node, written).unwrap(), *pem);
        }
        assert!(read_pem(&node, &made.signing_key.serialize_pem()).is_err());
        assert!(read_pem(&node, &pem[..100]).is_err());
    }
}
