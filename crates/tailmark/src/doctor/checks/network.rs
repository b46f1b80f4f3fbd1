//! What lies between the client and the server.

use std::time::SystemTime;

use tailmark_analysis::result::{CheckId, CheckResult, PlannedLoad};
use tailmark_host::system::NetworkInterface;
use tailmark_http::Ping;

use super::{in_millis, rounded, seen};

/// An event as vLLM and llama.cpp write them, in a packet of its own.
const CHUNK_BYTES: f64 = 350.0;
const REQUEST_BYTES: f64 = 600.0;
const PROMPT_TOKEN_BYTES: f64 = 6.0;
/// On a link that is fuller than this, packets queue.
const BUSY_LINK: f64 = 0.5;
const FAR_MS: f64 = 10.0;
/// A `Date` is cut to the second, and servers keep one for up to a second more.
const DATE_AGE_SECS: f64 = 2.0;
const MAX_OFFSET_SECS: f64 = 1.0;

pub fn network(link: Option<&NetworkInterface>, load: &PlannedLoad) -> CheckResult {
    let up = load.requests_per_s() * (REQUEST_BYTES + PROMPT_TOKEN_BYTES * f64::from(load.prompt_tokens));
    let needed = up.max(load.chunks_per_s() * CHUNK_BYTES) * 8.0 / 1e6;
    let found = |link: &str| {
        seen(CheckId::Network, format!("{link}; the load needs about {} Mbit/s", rounded(needed)))
            .with("needed_mbit_s", needed)
    };
    let by_hand = format!("check with iperf3 that the path carries {} Mbit/s", rounded(needed / BUSY_LINK));
    match link {
        None => found("the route to the server is unknown").unknown(by_hand),
        Some(NetworkInterface::Loopback) => found("loopback").ok(),
        Some(NetworkInterface::Interface { name, speed_mbit_s: None, .. }) => {
            found(&format!("{name} states no speed")).unknown(by_hand)
        }
        Some(NetworkInterface::Interface { name, speed_mbit_s: Some(speed), used_mbit_s: used }) => {
            let found = found(&format!("{name} has {speed} Mbit/s, {} in use", rounded(*used)))
                .with("speed_mbit_s", *speed)
                .with("used_mbit_s", *used);
            match (needed + used) / speed {
                1.0.. => found.fail("the link would be measured, not the server: use a faster one, or lower the load"),
                BUSY_LINK.. => found.warn("packets will queue, which adds to latency: use a faster or quieter link"),
                _ => found.ok(),
            }
        }
    }
}

pub fn round_trip(pings: &[Ping]) -> CheckResult {
    let openings = in_millis(pings.iter().map(|ping| ping.whole - ping.round_trip));
    let Some((trips, openings)) = in_millis(pings.iter().map(|ping| ping.round_trip)).zip(openings) else {
        return seen(CheckId::RoundTrip, "a request for the list of models got no answer").unknown("try `ping`");
    };
    let values = [trips.quantile(0.5), trips.max(), openings.quantile(0.5)];
    let ([median, max, opening], count) = (values.map(rounded), pings.len());
    let words = format!("{median} ms (median of {count}), {max} ms at most; a new connection adds {opening} ms");
    let found = seen(CheckId::RoundTrip, words)
        .with("p50_ms", values[0])
        .with("max_ms", values[1])
        .with("connect_ms", values[2]);
    // Opening a connection takes at least one round trip to whatever takes it.
    if values[0] > FAR_MS && values[2] < values[0] / 4.0 {
        found.warn(
            "connections open much faster, so a proxy, a tunnel or a busy server adds this to every TTFT: bypass \
             it, or let the server drain",
        )
    } else if values[0] > FAR_MS {
        found.warn("every TTFT includes this: to measure the server alone, run tailmark nearer to it")
    } else {
        found.ok()
    }
}

pub fn server_clock(pings: &[Ping]) -> CheckResult {
    let secs = |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs_f64();
    // The server's clock is ahead by something between these two.
    let bounds = |ping: &Ping| {
        let min = secs(ping.date?) - secs(ping.ended);
        Some((min, min + DATE_AGE_SECS + ping.whole.secs()))
    };
    let narrowest = pings.iter().filter_map(bounds).min_by(|a, b| (a.1 - a.0).total_cmp(&(b.1 - b.0)));
    let Some((min, max)) = narrowest else {
        return seen(CheckId::ServerClock, "no answer had a Date header")
            .unknown("latencies are unaffected; to match timestamps with the server's log, compare `date` on both");
    };
    let (offset, margin) = (min.midpoint(max), (max - min) / 2.0);
    let words = format!("between {min:+.1} and {max:+.1} s from this machine's, by its Date header");
    let found = seen(CheckId::ServerClock, words).with("offset_s", offset).with("margin_s", margin);
    if offset.abs() - margin > MAX_OFFSET_SECS {
        found.warn("latencies are unaffected; to match timestamps with the server's log, synchronise both clocks")
    } else {
        found.ok()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tailmark_analysis::result::CheckStatus::{Fail, Ok as Fine, Unknown, Warn};
    use tailmark_core::Nanos;

    use super::*;
    use crate::doctor::test_fixtures::{assert_says, users};

    fn at(millis: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_millis(millis)
    }

    fn ping(trip_millis: u64, opening_millis: u64) -> Ping {
        let [round_trip, whole] = [trip_millis, trip_millis + opening_millis].map(Nanos::from_millis);
        Ping { round_trip, whole, ended: at(100_900), date: None }
    }

    #[test]
    fn the_load_and_other_traffic_are_held_against_the_links_speed() {
        let link =
            |speed_mbit_s, used_mbit_s| NetworkInterface::Interface { name: "eth0".into(), speed_mbit_s, used_mbit_s };
        let over = |link| network(Some(&link), &users(100));
        assert_says(over(link(Some(100.0), 0.0)), Fine, "about 28 Mbit/s");
        assert_says(over(link(Some(100.0), 30.0)), Warn, "queue");
        assert_says(over(link(Some(100.0), 80.0)), Fail, "faster");
        assert_says(over(link(None, 0.0)), Unknown, "56 Mbit/s");
        assert_says(over(NetworkInterface::Loopback), Fine, "loopback");
        assert_says(network(None, &users(100)), Unknown, "iperf3");
        let long_prompts = PlannedLoad { prompt_tokens: 100_000, ..users(100) };
        assert_says(network(Some(&link(Some(100.0), 0.0)), &long_prompts), Fail, "751 Mbit/s");
    }

    #[test]
    fn a_far_server_is_distinguished_from_a_slow_one() {
        assert_says(round_trip(&[ping(1, 1), ping(90, 1), ping(2, 1)]), Fine, "2.0 ms (median of 3), 90 ms at most");
        assert_says(round_trip(&[ping(40, 80)]), Warn, "nearer");
        assert_says(round_trip(&[ping(40, 1)]), Warn, "a proxy");
        assert_says(round_trip(&[]), Unknown, "no answer");
    }

    #[test]
    fn a_date_is_allowed_its_coarseness() {
        let dated = |secs: u64| server_clock(&[Ping { date: Some(at(secs * 1000)), ..ping(1, 1) }]);
        assert_eq!([97, 99, 100, 101, 102].map(|secs| dated(secs).status), [Warn, Fine, Fine, Fine, Warn]);
        assert_says(dated(160), Warn, "between +59.1 and +61.1 s");
        assert_says(server_clock(&[ping(1, 1)]), Unknown, "Date");
    }
}
