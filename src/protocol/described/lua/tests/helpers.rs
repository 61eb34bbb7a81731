//! The native helpers. Expected bytes are from Python's `cryptography`, `hashlib` and `zlib`.

use super::*;

#[test]
fn each_cipher_keeps_its_place_and_agrees_with_another_library() {
    for (name, key_bytes, iv_bytes, expected) in [
        ("aes-ctr", 16, 16, "632eba1d995c5f7ed74aafb2"),
        ("aes-cfb", 24, 16, "9222230aa637cddb2a1d2485"),
        (
            "aes-cbc",
            32,
            16,
            "4369f252d11fc8b9354b69708387bd81a1bff6956f97df12c6d022d6d74a61b1",
        ),
        (
            "aes-ecb",
            16,
            0,
            "674c7ef38e78cabd9cec9c125823a639c73a5e7b8cd563bcd2c92f57a8c508b3",
        ),
        ("chacha20", 32, 12, "3dd57e2abb721c9bd433340a"),
        ("rc4", 16, 0, "ec0d2c35926280ef668436fa"),
        (
            "aes-gcm",
            16,
            12,
            "26768ea151bbdf3ec40fb78108d69ff07ab2b87a9b623395a24ca36c0a991b3c707a00bcbbd5aabeb645b6ba",
        ),
        (
            "aes-gcm",
            32,
            12,
            "0c51b1393875ff8b7dcb4f998547f06515192117314814aa3a2590635ae28ca5ddecaf9c802c1060b406f8e5",
        ),
        (
            "chacha20-poly1305",
            32,
            12,
            "10f46930892dff1998201579323e22639ec6c0ff2b54b1723394dfa6b601929e66057dd4207d2ad2cb9065f1",
        ),
    ] {
        let body = format!("local key, iv = ('0123456789abcdef'):rep(2):sub(1, {key_bytes}), ('fedcba9876543210'):sub(1, {iv_bytes})
            local encrypt, decrypt = crypto.encryptor('{name}', key, iv), crypto.decryptor('{name}', key, iv)
            local first, second = encrypt('hello', iv, 'head'), encrypt(', world', iv, 'head')
            return hex.encode(first .. second) .. decrypt(first, iv, 'head') .. decrypt(second, iv, 'head')");
        assert_eq!(
            execute(&body).unwrap(),
            format!("{expected}hello, world"),
            "{name}"
        );
    }
}

#[test]
fn a_wrong_tag_or_padding_gives_nil() {
    for name in ["aes-gcm", "chacha20-poly1305", "aes-cbc", "aes-ecb"] {
        for length in [0, 5, 32] {
            let expression = format!(
                "type(crypto.decryptor('{name}', ('k'):rep(32), ('i'):rep(16))(('x'):rep({length}), ('n'):rep(12)))"
            );
            assert_eq!(evaluate(&expression), "nil", "{name} {length}");
        }
    }
}

#[test]
fn digests_agree_with_another_library_and_crcs_with_their_check_values() {
    for (name, hash, hmac) in [
        ("md5", "900150983cd24fb0", "d2fe98063f876b03"),
        ("sha1", "a9993e364706816a", "4fd0b215276ef12f"),
        ("sha256", "ba7816bf8f01cfea", "9c196e32dc0175f8"),
        ("sha512", "ddaf35a193617aba", "3926a207c8c42b0c"),
    ] {
        assert!(evaluate(&format!("hex.encode(crypto.hash('{name}', 'abc'))")).starts_with(hash));
        assert!(
            evaluate(&format!("hex.encode(crypto.hmac('{name}', 'key', 'abc'))")).starts_with(hmac)
        );
    }
    for (name, check) in [
        ("crc32", 0xcbf4_3926_u32),
        ("crc32c", 0xe306_9283),
        ("crc16-arc", 0xbb3d),
        ("crc16-ccitt-false", 0x29b1),
        ("crc16-modbus", 0x4b37),
        ("crc16-xmodem", 0x31c3),
    ] {
        assert_eq!(
            evaluate(&format!("crypto.crc('{name}', '123456789')")),
            check.to_string()
        );
    }
}

#[test]
fn formats_go_both_ways() {
    for (expression, expected) in [
        (
            "base64.encode('hi') .. base64.decode('aG\\nk=\\n')",
            "aGk=hi",
        ),
        ("hex.encode(crypto.xor('abc', '\\1\\2'))", "606062"),
        (
            "hex.encode(varint.encode(300)) .. table.concat({ varint.decode('x\\172\\2y', 2) }, ' ')",
            "ac02300 4",
        ),
        ("type(varint.decode('\\172'))", "nil"),
        (
            "json.encode({ b = { 1, 2.5, 'x' }, a = true, c = {} })",
            r#"{"a":true,"b":[1,2.5,"x"],"c":{}}"#,
        ),
        (
            r#"json.decode('{"a":[null,{"b":9007199254740993}]}').a[2].b"#,
            "9007199254740993",
        ),
        (
            "zlib.decompress(hex.decode('789ccb48cdc9c957c800910019910449'))",
            "hello hello",
        ),
        (
            "zlib.decompress(zlib.compress('abc', 'gzip'), 'gzip')",
            "abc",
        ),
    ] {
        assert_eq!(evaluate(expression), expected);
    }
}

#[test]
fn the_profiles_protobuf_types_go_both_ways() {
    let hero = "protobuf.encode('Hero', { name = 'a', id = -1, x = 1.5, gold = 0, class = 'MAGE', items = { { data = '\\255' } }, seen = { [3] = true } })";
    let wire = "0a0161 10ffffffffffffffffff01 1d0000c03f 2002 2a030a01ff 320408031001";
    assert_eq!(
        evaluate(&format!("hex.encode({hero})")),
        wire.replace(' ', "")
    );
    let fields = r#"{"class":2,"gold":0,"id":-1,"items":[{"data":"base64:/w=="}],"name":"a","seen":{"3":true},"x":1.5}"#;
    assert_eq!(
        evaluate(&format!(
            "json.encode(protobuf.decode('game.Hero', {hero}))"
        )),
        fields
    );
    for (body, cause) in [
        (
            "protobuf.encode('Hero', { nmae = 1 })",
            "Hero has no field `nmae`",
        ),
        (
            "protobuf.encode('Hero', { gold = 'much' })",
            "game.Hero.gold cannot hold this string",
        ),
        ("protobuf.decode('Hero', '\\10')", "this is no Hero"),
        (
            "protobuf.decode('Heor', '')",
            "`Heor` is not one message of the schema",
        ),
    ] {
        let message = execute(body).unwrap_err().message;
        assert!(
            message.starts_with(&format!("game.lua:2: {cause}")),
            "{message}"
        );
    }
}
