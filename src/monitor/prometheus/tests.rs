use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::page::Page;
use super::sampler::Sampler;
use crate::profile::server::Query;

/// The page after this many seconds.
fn page(seconds: u32) -> String {
    let times = |step: f64| 1000.0 + step * f64::from(seconds);
    let (cpu, work, ticks, slow) = (times(0.5), times(0.3), times(20.0), times(3.0));
    format!(
        "# HELP heap_bytes Has {{braces}} and \"quotes\".\n\
         # TYPE heap_bytes gauge\n\
         heap_bytes{{area=\"heap\",}} 2.097152E8\n\
         heap_bytes {{ area = \"a,b}} \\\"c\\\"\", pool=\"é\" }}\t5 170000000{seconds:04}\r\n\
         heap_bytes_max 7\n\
         # TYPE entities_total gauge\n\
         entities_total{{world=\"a\"}} 30\n\
         entities_total{{world=\"b\"}} 12\n\
         # TYPE cpu_seconds counter\n\
         cpu_seconds_total {cpu} # {{trace=\"x\"}} 1\n\
         # TYPE old_style counter\n\
         old_style {ticks}\n\
         # TYPE tick_seconds histogram\n\
         tick_seconds_bucket{{le=\"1.0\"}} {slow}\n\
         tick_seconds_bucket{{le=\"+Inf\"}} {ticks}\n\
         tick_seconds_sum {work}\n\
         tick_seconds_count {ticks}\n\
         # TYPE pause_seconds summary\n\
         pause_seconds{{quantile=\"0.5\"}} NaN\n\
         pause_seconds{{quantile=\"0.99\"}} 0.25\n\
         pause_seconds_sum 9\n\
         pause_seconds_count 4\n\
         endless +Inf\n\
         broken{{a=\"b 1\n\
         # EOF\n"
    )
}

fn sampler(query: &str) -> Sampler {
    Sampler::new(&[("it".to_owned(), query.parse().unwrap())])
}

/// The figure from two pages that are two seconds apart.
fn between(query: &str, first: &str, second: &str) -> Result<Option<f64>, &'static str> {
    let mut sampler = sampler(query);
    sampler.sample(first, Duration::from_secs(5));
    let sample = sampler.sample(second, Duration::from_secs(7));
    match sample.failures.first() {
        Some(failure) => Err(failure.kind),
        None => Ok(sample.values.first().map(|it| (it.1 * 1e6).round() / 1e6)),
    }
}

#[test]
fn gauges_are_levels_counters_are_rates_and_histograms_are_means() {
    for (query, expected) in [
        (r#"heap_bytes{area="heap"} / 1024 / 1_024"#, Ok(Some(200.0))),
        ("heap_bytes{ area != 'heap' }", Ok(Some(5.0))),
        (r#"heap_bytes{area='a,b} "c"', pool="é"}"#, Ok(Some(5.0))),
        ("entities_total", Ok(Some(42.0))),
        ("cpu_seconds_total*100", Ok(Some(50.0))),
        ("old_style", Ok(Some(20.0))),
        ("tick_seconds * 1e3", Ok(Some(15.0))),
        ("tick_seconds_count", Ok(Some(20.0))),
        ("tick_seconds_sum * 100", Ok(Some(30.0))),
        (r#"tick_seconds_bucket{le="1"}"#, Ok(Some(3.0))),
        (r#"pause_seconds{quantile="0.99"}"#, Ok(Some(0.25))),
        (r#"pause_seconds{quantile="0.5"}"#, Ok(None)),
        ("pause_seconds", Ok(None)),
        ("kicks_total OR 0", Ok(Some(0.0))),
        ("kicks_total", Err("missing_figure")),
        ("tick_seconds_bucket", Err("missing_figure")),
        (r#"heap_bytes{area="hep"}"#, Err("missing_figure")),
        ("endless", Err("bad_figure")),
        ("broken", Err("bad_figure")),
    ] {
        assert_eq!(between(query, &page(0), &page(2)), expected, "{query}");
    }
}

#[test]
fn a_counter_that_appears_counts_from_zero_and_one_that_falls_is_a_gap() {
    let appeared = between("kicks_total or 0", "", "kicks_total 6");
    assert_eq!(appeared, Ok(Some(3.0)));
    for query in ["cpu_seconds_total", "tick_seconds"] {
        assert_eq!(between(query, &page(9), &page(1)), Err("figure_reset"));
    }
}

#[test]
fn a_rate_spans_a_page_that_lacked_the_figure() {
    let mut sampler = sampler("old_style");
    sampler.sample(&page(0), Duration::ZERO);
    assert_eq!(sampler.sample("", Duration::from_secs(1)).failures.len(), 1);
    let sample = sampler.sample(&page(2), Duration::from_secs(2));
    assert_eq!(sample.values, [("it".to_owned(), 20.0)]);
}

/// The figure on each page, a second apart.
fn followed(query: &str, pages: impl IntoIterator<Item = String>) -> Vec<Option<f64>> {
    let mut sampler = sampler(query);
    let value = |(page, second): (String, u64)| {
        let sample = sampler.sample(&page, Duration::from_secs(second));
        assert_eq!(sample.failures, []);
        sample.values.first().map(|it| it.1)
    };
    pages.into_iter().zip(0..).map(value).collect()
}

#[test]
fn a_series_that_is_nan_starts_or_ends_costs_its_siblings_nothing() {
    let pages = |name: &'static str| {
        ["10", "NaN", "30", "", "4"]
            .into_iter()
            .zip(0..)
            .map(move |(b, second)| {
                let sibling = format!("{name}{{w='b'}} {b}").repeat(usize::from(!b.is_empty()));
                format!("{name}{{w='a'}} {}\n{sibling}", 1000 * second)
            })
    };
    assert_eq!(
        followed("queue", pages("queue")),
        [10.0, 1000.0, 2030.0, 3000.0, 4004.0].map(Some)
    );
    assert_eq!(
        followed("a_total", pages("a_total"))[1..],
        [1000.0, 1010.0, 1000.0, 1004.0].map(Some)
    );
    let unknown_at_first = ["NaN", "9000", "9001"].map(|it| format!("a_total {it}"));
    assert_eq!(
        followed("a_total", unknown_at_first),
        [None, None, Some(1.0)]
    );
}

#[test]
fn samples_with_time_stamps_count_once_and_over_their_own_time() {
    for per_second in [1, 1000] {
        let line = |series: &str, at: u64| {
            format!(
                "{series} {} {}\n",
                at * 50,
                (1_800_000_000 + at) * per_second
            )
        };
        let slow = |name: &'static str| (0..7).map(move |second| line(name, second / 3 * 3));
        let rate = Some(50.0);
        assert_eq!(
            followed("a_total", slow("a_total")),
            [None, None, None, rate, None, None, rate]
        );
        assert_eq!(
            followed("queue", slow("queue"))[..4],
            [Some(0.0), None, None, Some(150.0)]
        );
        let mixed = slow("a_total{w='a'}")
            .zip(0..)
            .map(|(page, at)| page + &line("a_total{w='b'}", at));
        assert_eq!(followed("a_total", mixed)[3..], [Some(100.0); 4]);
    }
}

#[test]
fn what_is_no_query_is_refused() {
    let queries = "|5|a b|a{b}|a{b=c}|a{b=~'c'}|a{b='c'|rate(a[1m])|a * 0|a / 0|a * nan|a + 1|\
                   a / b|a * 1,000|a or 1|a *";
    for query in queries.split('|') {
        assert!(query.parse::<Query>().is_err(), "{query}");
    }
}

#[test]
fn a_missing_series_is_answered_with_the_nearest() {
    let nearest = |query: &str| Page(&page(0)).nearest(&query.parse::<Query>().unwrap().series);
    assert!(nearest("pause_second").starts_with("did you mean `pause_seconds`"));
    assert!(nearest("heap_bytes{area='x'}").contains(r#"heap_bytes{area="heap",}"#));
}

#[test]
fn cut_and_damaged_pages_give_only_finite_figures() {
    let mut random = SmallRng::seed_from_u64(3);
    let queries = ["heap_bytes{pool='é'}", "tick_seconds", "cpu_seconds_total"];
    let (mut samplers, mut values) = (queries.map(sampler), 0);
    for second in 0..600 {
        let mut bytes = page(second).into_bytes();
        for _ in 0..random.random_range(0..30) {
            let place = random.random_range(0..bytes.len());
            let odd = [b'"', b'\\', b'{', b'}', b'\n', b'e', random.random()];
            bytes[place] = odd[random.random_range(0..odd.len())];
        }
        bytes.truncate(random.random_range(0..2 * bytes.len()));
        let text = String::from_utf8_lossy(&bytes);
        for sampler in &mut samplers {
            let sample = sampler.sample(&text, Duration::from_secs(second.into()));
            assert!(sample.values.iter().all(|(_, value)| value.is_finite()));
            values += sample.values.len();
        }
    }
    assert!(values > 100, "{values}");
}
