//! Pages in a headless Chromium: that of `TAILMARK_TEST_CHROMIUM`, or else the one on the path.

use super::reports::{hostile_results, two_settings};
use super::*;

const QUIET: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --hide-scrollbars --virtual-time-budget=10000";
const DESKTOP: [u32; 2] = [1280, 800];
const PHONE: [u32; 2] = [390, 844];

/// What `probe.js` finds in the report of each of these arguments. Frames give them a size that a window can't have.
fn look(desk: &Desk, reports: &[&str], size @ [width, height]: [u32; 2], flags: &[&str]) -> Vec<Value> {
    let watch = "<script>const troubles = []; alert = () => troubles.push('alert'); onerror = (it) => troubles.push(it);\
                 addEventListener('securitypolicyviolation', (it) => troubles.push(it.blockedURI));</script>";
    let probe = format!("<script>{}</script></body>", include_str!("probe.js"));
    let mut frames = String::from(
        "<pre></pre><script>const all = []; onmessage = ({ data }) => { all[data.at] = data.found; \
         document.querySelector('pre').textContent = JSON.stringify(all); };</script>",
    );
    for (at, args) in reports.iter().enumerate() {
        let page = desk.tailmark(&format!("report {args} --format html")).out;
        let page = page.replacen("<body>", &format!("<body>{watch}"), 1).replacen("</body>", &probe, 1);
        desk.write(&format!("{at}.html"), page);
        frames += &format!("<iframe name={at} src={at}.html width={width} height={height}></iframe>");
    }
    desk.write("frames.html", frames);
    let mut chromium = Command::new(std::env::var("TAILMARK_TEST_CHROMIUM").unwrap_or("chromium".into()));
    chromium
        .args(QUIET.split_whitespace())
        .args(flags)
        .arg(format!("--user-data-dir={}", desk.path("profile").display()));
    // It refuses to start as root otherwise.
    let is_root = std::os::unix::fs::MetadataExt::uid(&desk.path("frames.html").metadata().unwrap()) == 0;
    chromium.args(is_root.then_some("--no-sandbox")).arg("--dump-dom").arg(desk.path("frames.html"));
    let ran = Ran::from(chromium.output().unwrap());
    let found = ran.out.split_once("<pre>").and_then(|(_, rest)| serde_json::from_str(rest.split_once('<')?.0).ok());
    let all: Vec<Value> = found.unwrap_or_else(|| panic!("{}", ran.err));
    assert_eq!(all.len(), reports.len());
    for (args, found) in reports.iter().zip(&all) {
        let flaws = ["troubles", "clipped", "overlapping", "tiny", "unsaved"];
        assert!(flaws.iter().all(|flaw| found[flaw] == json!([])), "{args}: {found}");
        assert!(
            found["size"] == json!(size) && found["foreign"] == 0 && found["overflows"] == false,
            "{args}: {found}"
        );
    }
    all
}

/// Makes a result of every kind, and returns the arguments of their reports.
fn every_kind(desk: &Desk) -> Vec<&'static str> {
    let priced = "--sim --slo ttft_p95:600ms,tpot_p50:40ms --gpu-price 2.5 --warmup 0";
    let arm = |seqs| format!("[[arm]]\nname = 'max_num_seqs={seqs}'\nsim = 'default'\nset = ['max_num_seqs={seqs}']\n");
    let top = "repeats = 3\n[run]\nwarmup = 0\nrequests = 40\nslo = 'ttft_p95:800ms'\n";
    desk.write("two.toml", format!("{top}concurrency = 16\n{}", [8, 16].map(arm).concat()));
    desk.write("many.toml", format!("{top}concurrency = 16\n{}", [1, 2, 4, 6, 8, 12, 16, 32].map(arm).concat()));
    let loads = [2, 8, 20].map(|rate| format!("[[load]]\nname = 'r{rate}'\nrate = {rate}\n")).concat();
    desk.write("loads.toml", format!("{top}{loads}{}", [4, 8, 32].map(arm).concat()));
    let commands = [
        format!("run {priced} --concurrency 8 --requests 60 -o x.json"),
        format!("run {priced} --concurrency 8 --requests 60 --set step_ms=3 -o y.json"),
        format!("run {priced} --concurrency 8 --requests 60 --set max_num_seqs=2 -o z.json"),
        // Past the knee, the points of a chart crowd together.
        format!(
            "sweep {priced} --concurrency 1,2,3,4,5,6,7,8,10,12,14,16 --requests 32 --set max_num_seqs=4 -o s.json"
        ),
        format!(
            "sweep {priced} --concurrency 1,2,3,4,5,6,7,8,10,12,14,16 --requests 32 --set max_num_seqs=6 -o t.json"
        ),
        format!("sim sweep {priced} --concurrency 16 --requests 32 --grid max_num_seqs=2,4,8,12 -o grid.json"),
        format!(
            "sim sweep {priced} --rate 4 --requests 60 --grid max_num_seqs=8,16 --grid max_num_batched_tokens=256,512 -o idle.json"
        ),
        "tune --sim --grid max_num_seqs=2,4,8 --slo ttft_p95:1s --max-time 30m -o tune.json".into(),
        "experiment two.toml".into(),
        "experiment many.toml".into(),
        "experiment loads.toml".into(),
    ];
    for command in commands {
        let ran = desk.tailmark(&command);
        assert!(matches!(ran.code, 0 | 1 | 3), "{command}: {}", ran.err);
    }
    for name in ["capacity", "eval", "drift", "import"].map(|kind| format!("{kind}.json")) {
        std::fs::copy(format!("{}/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR")), desk.path(&name)).unwrap();
    }
    let mut unfinished: Value = serde_json::from_str(&desk.read("x.json")).unwrap();
    unfinished["partial"] = json!(true);
    desk.write("unfinished.json", unfinished.to_string());
    let day = |day: u32| format!("2026-01-{day:02},{}\n", 100 + day % 3 + 40 * (day / 8));
    desk.write("history.csv", format!("date,ttft_p95_ms\n{}", (1..=31).map(day).collect::<String>()));
    let files = "x.json; x.json y.json; x.json y.json z.json; x.json z.json --fail-on-regression ttft_p95:10%,errors:0; \
                 two.json; many.json; loads.json; s.json; s.json t.json; grid.json; idle.json; capacity.json; \
                 capacity.json capacity.json; eval.json; eval.json eval.json; drift.json; import.json; history.csv; \
                 unfinished.json; tune.json";
    files.split("; ").collect()
}

#[test]
#[ignore = "needs Chromium"]
fn every_kind_of_result_shows_its_main_chart_first_and_reads_on_a_phone() {
    let desk = Desk::new();
    let reports = every_kind(&desk);
    let is_above = |found: &Value, part: &str, height: u32| found[part].as_f64().is_some_and(|it| it <= height.into());
    for (args, found) in reports.iter().zip(look(&desk, &reports, DESKTOP, &[])) {
        assert!(
            ["main_bottom", "tiles_bottom"].iter().all(|part| is_above(&found, part, DESKTOP[1])),
            "{args}: {found}"
        );
        assert!(found["open_warnings"].as_u64() <= Some(3), "{args}: {found}");
    }
    for (args, found) in reports.iter().zip(look(&desk, &reports, PHONE, &[])) {
        assert_eq!(found["scrolling_tables"], 0, "{args}");
        assert!(
            ["answer_bottom", "main_top"].iter().all(|part| is_above(&found, part, PHONE[1] - 150)),
            "{args}: {found}"
        );
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_page_shows_values_on_hover_saves_its_charts_and_has_a_dark_side() {
    let desk = two_settings();
    let light = look(&desk, &["a.json b.json"], DESKTOP, &[]).remove(0);
    assert_eq!([&light["paper"], &light["folded_in_print"]], [&json!("rgb(255, 255, 255)"), &json!(0)]);
    let dark = look(&desk, &["a.json b.json"], PHONE, &["--blink-settings=preferredColorScheme=0"]).remove(0);
    assert_eq!(dark["paper"], "rgb(18, 22, 27)");
    assert!(
        light["tip"].as_str().unwrap().starts_with("throughput: ") && dark["tip"] == light["tip"],
        "{light} {dark}"
    );
}

#[test]
#[ignore = "needs Chromium"]
fn hostile_text_runs_nothing_and_fetches_nothing() {
    let (desk, files) = hostile_results();
    for size in [DESKTOP, PHONE] {
        assert_eq!(look(&desk, &[&files], size, &[])[0]["shows_markup"], true);
    }
}
