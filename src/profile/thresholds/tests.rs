//! Thresholds as people write them.

use std::path::Path;

use super::*;
use crate::profile::Origin;

fn read(text: &str) -> Result<Vec<String>, String> {
    let owned = |names: &[&str]| names.iter().map(|&n| n.to_owned()).collect::<Vec<_>>();
    let names = Names::new(
        &Catalog::default(),
        &owned(&["desk", "mobile"]),
        &owned(&["ramp", "spike"]),
        &owned(&["tick_ms"]),
        &ResultRules::NONE,
    );
    let node = Node::parse(text, &Origin::new("p.toml", Path::new("."))).unwrap();
    let thresholds = Thresholds::read(&node, &names).map_err(|problem| problem.to_string())?;
    Ok(thresholds.rules.iter().map(ToString::to_string).collect())
}

#[test]
fn every_kind_of_figure_reads_with_its_unit() {
    for (line, rule) in [
        ("action.p99 = '< 150ms'", "action.p99 < 150ms"),
        ("'Action.P99.9' = ' 1.5 '", "action.p999 <= 1500ms"),
        ("action.p999 = '≤1s'", "action.p999 <= 1000ms"),
        ("mobile.ping.max = '2s'", "mobile.ping.max <= 2000ms"),
        ("action.lost = 0", "action.lost <= 0"),
        ("action.lost = '< 0.5%'", "action.lost_percent < 0.5%"),
        ("disconnects = 0", "disconnects <= 0"),
        ("disconnects = '5%'", "disconnects <= 5%"),
        ("stalls = 0", "stalls <= 0"),
        ("stalls.max = '< 2s'", "stalls.max < 2000ms"),
        ("joins =  '== 1_000'", "joins == 1000"),
        ("setbacks.per_second = 2.5", "setbacks.per_second <= 2.5"),
        ("server.tick_ms = 30", "server.tick_ms.mean <= 30"),
        ("steal_percent.max = '5%'", "steal_percent.max <= 5"),
        ("stage.spike.online = '>80%'", "online > 80% in stage spike"),
    ] {
        assert_eq!(read(line).unwrap(), [rule]);
    }
}

#[test]
fn a_profile_changes_the_built_in_rule_and_may_give_a_range() {
    assert_eq!(read("online = '>= 99%'").unwrap(), ["online >= 99%"]);
    let range = read("joins = ['> 5', '< 9']").unwrap();
    assert_eq!(range, ["joins > 5", "joins < 9"]);
}

#[test]
fn mistakes_name_the_line_and_the_remedy() {
    for (line, remedy) in [
        ("acton.p99 = '1s'", "did you mean `action.p99`"),
        ("action.p9x = '1s'", "has no `p9x`"),
        ("action = '1s'", "as in `action.p99`"),
        ("disconects = 0", "did you mean `disconnects`"),
        ("server.tick = 1", "did you mean `server.tick_ms`"),
        ("stage.spiek.joins = 1", "did you mean `spike`"),
        ("spike.joins = 1", "[thresholds.stage.spike]"),
        ("online = '99%'", ">= 99%"),
        ("online = '>= 99'", "not a share"),
        ("joins = '1%'", "has no share"),
        ("disconnects = 'nan'", "not a plain number"),
        ("action.p99 = '<< 1s'", "not a time"),
    ] {
        let error = read(&format!("\n{line}")).unwrap_err();
        assert!(error.starts_with("p.toml:2: "), "{error}");
        assert!(error.contains(remedy), "{error}");
    }
}
