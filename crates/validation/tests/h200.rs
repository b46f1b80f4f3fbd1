//! The mechanisms of a published H200 scenario, on a profile that was fitted to two of its rows.

use tailmark_validation::h200::{ROWS, fit};

#[test]
fn gated_batches_lose_on_ttft_and_whole_prefills_widen_only_the_tail_of_gaps() {
    let profile = fit(400, true);
    let [busy, gated] = [3, 5].map(|row| ROWS[row].simulate(&profile, 3000));
    // Two long prompts must meet in one step, which stalls little more than 1% of requests.
    let [chunked, whole] = [2, 4].map(|row| ROWS[row].simulate(&profile, 20_000));
    assert!(gated[0] > 2.0 * busy[0] && gated[1] > busy[1], "{gated:?} against {busy:?}");
    assert!(whole[3] > 1.2 * chunked[3] && (whole[1] / chunked[1] - 1.0).abs() < 0.1, "{whole:?} against {chunked:?}");
}
