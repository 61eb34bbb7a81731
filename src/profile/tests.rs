//! Whole profiles, as people write and save them.

use super::*;

fn open(bytes: impl AsRef<[u8]>, set: &[(&str, &str)]) -> Result<Profile, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mine.toml");
    std::fs::write(&path, bytes).unwrap();
    let set: Vec<_> = set
        .iter()
        .map(|(key, value)| Override::new("--set", key, value))
        .collect();
    Profile::open(path.to_str().unwrap(), &set, &["minecraft", "kcp"]).map_err(|it| it.to_string())
}

fn stages(profile: &Profile) -> Vec<(&str, u64, u128, u128)> {
    let stages = profile.stages.iter();
    stages
        .map(|it| {
            (
                it.name.as_str(),
                it.bots,
                it.ramp.as_millis(),
                it.hold.as_millis(),
            )
        })
        .collect()
}

#[test]
fn it_reads_the_same_however_it_was_saved_or_spelled() {
    let clean =
        "protocol = \"kcp\"\n[load]\nbots = 7\nramp = \"90s\"\n[movement]\npattern = \"idle\"\n";
    let utf16 = ("\u{feff}".to_owned() + clean)
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let loose =
        "protocol = ' KCP '\nload = { bots = ' 7 ', ramp = '1m30s' }\nmovement.pattern = 'Idle '";
    let windows = "\u{feff}".to_owned() + &clean.replace('\n', "\r\n");
    for bytes in [clean.into(), utf16, windows.into_bytes(), loose.into()] {
        let profile = open(bytes, &[]).unwrap();
        assert_eq!(profile.settings.protocol, "kcp");
        assert_eq!(profile.everyone.movement.pattern, Pattern::Idle);
        assert_eq!(
            stages(&profile),
            [("ramp", 7, 90_000, 0), ("steady", 7, 0, 30_000)]
        );
    }
}

#[test]
fn another_encoding_is_harmless_in_a_comment_and_refused_in_a_value() {
    assert_eq!(
        open(b"# Gr\xf6\xdfe\nload.bots = 7", &[])
            .unwrap()
            .most_bots(),
        7
    );
    let problem = open(b"\naccounts.name = 'b\xf6t{n}'", &[]).err().unwrap();
    assert!(problem.contains("mine.toml:2: accounts.name: this is not UTF-8"));
    assert!(
        open(b"a\0=\x001\0", &[])
            .err()
            .unwrap()
            .contains("as UTF-8")
    );
}

#[test]
fn the_last_override_wins_and_needs_no_quotes() {
    let set = [
        ("load.bots", "2"),
        ("accounts.name", "a{n}"),
        ("load.bots", "3"),
    ];
    let profile = open("load.bots = 1", &set).unwrap();
    assert_eq!(
        (
            profile.stages[0].bots,
            profile.settings.accounts.name.as_str()
        ),
        (3, "a{n}")
    );
}

#[test]
fn overrides_scale_listed_stages_and_a_join_rate_sets_open_ramps() {
    let text = "load.join_rate = 10
        load.stages = [{ name = 'a', bots = 100, hold = 30 }, { name = 'b', bots = 400, ramp = 2, hold = 90 }]";
    assert_eq!(
        stages(&open(text, &[]).unwrap()),
        [("a", 100, 10_000, 30_000), ("b", 400, 2000, 90_000)]
    );
    let scaled = open(text, &[("load.bots", "40"), ("load.duration", "4s")]).unwrap();
    assert_eq!(
        stages(&scaled),
        [("a", 10, 1000, 1000), ("b", 40, 2000, 3000)]
    );
}

#[test]
fn a_group_changes_only_the_keys_that_it_names() {
    let text = "movement = { radius = 5, pattern = 'circle' }
        groups = [{ name = 'a' }, { name = 'b', movement.pattern = 'idle' }]";
    let profile = open(text, &[]).unwrap();
    let movements = profile
        .groups()
        .iter()
        .map(|it| (it.movement.radius, it.movement.pattern));
    assert_eq!(
        movements.collect::<Vec<_>>(),
        [(5.0, Pattern::Circle), (5.0, Pattern::Idle)]
    );
}

#[test]
fn a_mistake_is_named_with_its_line() {
    for (text, expected) in [
        ("\n[lod]", "`load`"),
        ("\nload.bots = 0", "from 1 to"),
        ("\nload.bots = 1.5", "load.bots"),
        ("\nload.duration = 0", "no time"),
        ("\nprobes.rate = nan", "probes.rate"),
        ("\n[kcp]", "protocol = \"kcp\""),
        ("\nnetwork.jitter = '5ms'", "network.delay"),
        (
            "\nload.stages = [{ name = 'all', bots = 1, hold = 1 }]",
            "taken",
        ),
        ("\ngroups = [{ name = 'a b' }]", "letters"),
        ("\nload = = 1", "mine.toml"),
    ] {
        let problem = open(text, &[]).err().expect(text);
        assert!(
            problem.contains("mine.toml:2") && problem.contains(expected),
            "{problem}"
        );
    }
}

#[test]
fn an_empty_file_is_not_taken_for_the_defaults() {
    assert!(
        open("\n", &[])
            .err()
            .unwrap()
            .contains("mine.toml is empty")
    );
}
