//! The UUIDs that name players.

use md5::{Digest, Md5};

/// What a server in offline mode calls the player of this name: a version 3 UUID.
pub fn offline(name: &str) -> u128 {
    let mut bytes: [u8; 16] = Md5::digest(format!("OfflinePlayer:{name}")).into();
    bytes[6] = bytes[6] & 0x0f | 0x30;
    bytes[8] = bytes[8] & 0x3f | 0x80;
    u128::from_be_bytes(bytes)
}

/// Reads 32 hexadecimal digits, with or without dashes.
pub fn parse(text: &str) -> Option<u128> {
    let digits = text.trim().replace('-', "");
    let is_uuid = digits.len() == 32 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    u128::from_str_radix(&digits, 16).ok().filter(|_| is_uuid)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_offline_uuid_is_the_well_known_one() {
        let known = parse("b50ad385-829d-3141-a216-7e7d7539ba7f");
        assert_eq!(Some(offline("Notch")), known);
        assert_eq!(parse("b50ad385"), None);
    }
}
