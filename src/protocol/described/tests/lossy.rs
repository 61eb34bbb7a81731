//! What loss costs in KCP's two modes. With `--nocapture` it prints the table of `docs/kcp.md`.

use super::*;

const BOTS: u32 = 20;
const SECONDS: u32 = 60;

struct Row {
    p50_ms: f64,
    p99_ms: f64,
    moves: f64,
    bytes: f64,
}

fn row(mode: Mode, loss_percent: u32) -> Row {
    let name = format!("{mode:?}").to_lowercase();
    let network = format!(
        "kcp.arq.mode = '{name}'\nnetwork = {{ delay = '40ms', loss = '{loss_percent}%' }}"
    );
    let results = run(
        profile(BOTS, SECONDS, &format!("load.warmup = 5\n{network}")),
        &mut Kcp::new(Settings { mode, ..settings() }),
    );
    let steady = results.totals("steady");
    let rate = |counter| steady.counter(counter) as f64 / f64::from(BOTS * SECONDS);
    let [p50_ms, p99_ms] =
        [50.0, 99.0].map(|percentile| results.millis("steady", "action", percentile));
    let (moves, bytes, resent) = (
        rate("moves_sent"),
        rate("bytes_sent"),
        rate("retransmissions"),
    );
    let lost = steady.distribution("action").lost;
    println!(
        "| {name} | {loss_percent}% | {p50_ms:.0} | {p99_ms:.0} | {lost} | {moves:.1} | {resent:.1} | {bytes:.0} |"
    );
    Row {
        p50_ms,
        p99_ms,
        moves,
        bytes,
    }
}

#[test]
fn the_fast_mode_pays_for_loss_in_bytes_and_the_normal_mode_in_time() {
    let [fast, normal] =
        [Mode::Fast, Mode::Normal].map(|mode| [0, 5, 20].map(|loss| row(mode, loss)));
    // 40 ms on the link, and on average half of the server's tick.
    assert!((60.0..70.0).contains(&fast[0].p50_ms));
    assert!(fast.is_sorted_by(|less, more| less.p99_ms < more.p99_ms && less.bytes < more.bytes));
    assert!(
        fast.iter()
            .all(|row| row.moves > 19.9 && row.p99_ms < 1000.0)
    );
    assert!((1..3).all(|loss| normal[loss].p99_ms > 2.0 * fast[loss].p99_ms));
}
