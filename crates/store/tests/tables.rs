//! Tables of runs and of claims, as people save them.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tailmark_analysis::result::{ClaimVerdict, table_load};
use tailmark_core::WarningCode;
use tailmark_store::tables::{parse_claims, parse_runs};

const CLEAN: &str = "ttft_p95_ms,throughput_tok_s\n702.5,1480.25\n828,1502\n835.125,1499.5\n";

#[test]
fn every_way_of_saving_a_table_reads_alike() {
    let variants = [
        "Run,TTFT p95 (ms),Throughput [tok/s]\r\n1,702.5,1480.25\r\n2,828,1502\r\n3,835.125,1499.5",
        "Nr.;ttft_p95_ms;throughput_tok_s\n1;702,5;1.480,25\n2;828;1.502\n3;835,125;1.499,5\n",
        "sep=|\nttft_p95_ms|throughput_tok_s\n702.5|1'480.25\n828|1 502\n8.35125e2|+1499.5\n",
        "Runs of Tuesday, build 7\t\t\n\n\tttft_p95_ms\tthroughput_tok_s\n0\t702,5\t1480,25\n\t\t\n1\t828\t1502\n2\t835,125\t1499,5\n",
        "Title\rExported,2026-01-05\r\rttft_p95_ms, throughput_tok_s,,\r702.5, \"1480.25\",,\r828,\"1,502\"\r835.125,1499.5\r,,\rSource: our lab\r",
        "# made by a script\nattempt,ttft_p95,throughput,note\n,ms,tok/s,\n1,702.5,1480.25,ok\n2,828,1502,\n3,835.125,1499.5,2nd try\n",
        "ttft_p95,throughput_tok_s\n702.5 ms,1480.25\nttft_p95,throughput_tok_s\n828 ms,1502\n835.125 ms,1499.5\n",
        "run,ttft_p95_ms,throughput_tok_s\nid,ms,t/s\n1,７０２．５,1480.25\n2,828,1502\n3,835.125,1499.5\n",
        "run,ttft_p95_ms,throughput_tok_s\n1,702.5,1480.25\n2,828,1502\n3,835.125,1499.5\n,2365.6,4481.75\nStd. Dev.,74.6,11.9\n",
        "who,run,ttft_p95_ms,throughput_tok_s\na,1,702.5,1480.25\na,2,828,1502\na,3,835.125,1499.5\na,mean,788.5,1493.9\n",
        "run,ttft_p95_ms,throughput_tok_s\na,702.5,1480.25\nb,828,1502\nc,835.125,1499.5\nMean,788.5,1493.9\n",
    ];
    let clean = parse_runs(CLEAN).unwrap().runs;
    assert_eq!(clean[2].metrics.iter().collect::<Vec<_>>(), [("throughput_tok_s", 1499.5), ("ttft_p95_ms", 835.125)]);
    for variant in variants {
        assert_eq!(parse_runs(variant).map(|table| table.runs).as_ref(), Ok(&clean), "{variant}");
    }
}

#[test]
fn a_summary_row_is_no_run_however_the_runs_are_named() {
    let labels =
        ["CI95", "95% CI", "p50", "P99.9", "StdAbw", "Mean (ms)", "Std. error", "Écart-type", "平均", "Total:"];
    let tables = [
        "run,a_ms\n1,700\n2,710\n{},5.9",
        "who,a_ms\na,700\nb,710\n{},5.9",
        "a_ms,note\n700,\n710,\n5.9,{}",
        "concurrency,run,a_ms\n8,1,700\n8,2,710\n8,{},5.9",
        "a_ms,try\n700,1\n710,2\n5.9,{}",
        "a_ms,label\n700,first\n710,second\n5.9,{}",
    ];
    assert!(
        parse_runs("concurrency,run,a_ms\n8,1,700\n8,2,710\n8,3,705\n8,Gemittelt,5.9")
            .is_err_and(|it| it.line == Some(5))
    );
    let pandas = ",a_ms\n0,700\n1,710\ncount,2\n25%,702.5\nmax,710".into();
    for text in labels.iter().flat_map(|label| tables.map(|table| table.replace("{}", label))).chain([pandas]) {
        let table = parse_runs(&text).unwrap();
        let values: Vec<_> = table.runs.iter().map(|run| run.metrics.get("a_ms")).collect();
        assert!(values == [Some(700.0), Some(710.0)] && table.warnings[0].message.starts_with("line 4"), "{text}");
    }
    for text in [
        "effort,a_ms\nmax,700\nmax,710\nmax,705",
        "config,a_ms\nstandard,700\ndev,710\nstandard,705",
        "run,a_ms\np8,700\np9,710\np10,705",
        "run,a_ms,note\n1,700,\n2,710,max\n2b,705,",
        "name,a_ms\nv,700\nv,710\nv,705\nmean,705\nmean,705\nmean,705\nmean,705",
        "name,a_ms\nmax,700\nmax,710\nvllm,705",
        "date,run_id,a_ms\n2026-01-01,3f9a,700\n2026-01-02,7bc1,710\n2026-01-03,a4f2,705",
        "length,a_ms\n5 min,700\n10 min,710\n5 min,705",
    ] {
        assert_eq!(parse_runs(text).map(|table| table.runs.len()), Ok(3), "{text}");
    }
}

#[test]
fn a_column_of_the_load_is_no_metric_and_a_measured_one_is_no_load() {
    let table = parse_runs("Users,request_rate,osl,version,a_ms\n8.0,inf,127.5,0.9,700\n,inf,128.1,0.9,710\n").unwrap();
    assert_eq!(table_load::in_words(&table.runs[1].load).collect::<Vec<_>>(), ["concurrency 8", "offered_rate inf"]);
    assert_eq!(table.runs[1].metrics.iter().collect::<Vec<_>>(), [("a_ms", 710.0), ("osl", 128.1)]);
}

#[test]
fn a_single_column_may_have_a_title_and_decimal_commas() {
    let runs = parse_runs("My runs\nttft_p95\n0,700\n0,83\n").unwrap().runs;
    assert_eq!(runs.iter().map(|run| run.metrics.get("ttft_p95")).collect::<Vec<_>>(), [Some(0.7), Some(0.83)]);
}

#[test]
fn missing_values_server_starts_and_invalid_runs_are_kept_apart() {
    let table = parse_runs("boot,valid,a_ms,b_ms\n1,TRUE,1,NaN\n,0.0,2,5\n2,yes,#N/A,6\n").unwrap();
    let rows: Vec<_> =
        table.runs.iter().map(|run| (run.server_start.as_str(), run.valid, run.metrics.iter().count())).collect();
    assert_eq!(rows, [("1", true, 1), ("1", false, 2), ("2", true, 1)]);
    assert_eq!(table.warnings.len(), 2);
    assert_eq!(parse_runs("arm,a_ms\nA,1\nB,2\n").unwrap().warnings[0].code, WarningCode::MixedSettings);
}

#[test]
fn what_is_wrong_or_ambiguous_is_named_with_its_line() {
    let cases = [
        ("\n", "is empty"),
        ("a_ms,b_ms\n", "no header"),
        ("1,2\n3,4\n", "no header"),
        ("a_ms,b_ms\n1,2\n\n\n7o2,3\n4,5\n", "line 5: '7o2'"),
        ("a_ms,b_ms\n1,2\n702,5,3\n", "line 3: 3 cells"),
        ("a_ms;b_ms\n998;2\n1,002;3\n", "line 3: '1,002' may have"),
        ("a_ms\tb_ms\n1,234\t2\n", "line 2: '1,234' may have"),
        ("run;a_ms\n1;1,480\n2;1,502\n", "line 2: '1,480' may have"),
        ("run;a_ms\n1;1.480\n2;1.502\n", "line 2: '1.480' may have"),
        ("run,a_ms\n1,700\n2,710\n3,705\nKeskiarvo,705\n", "line 5: 'Keskiarvo' is not numbered"),
        ("run,a_ms\n1,700\n2,710\n3,705\nLV95,5\n", "line 5: 'LV95' is not numbered"),
        ("what,a_ms\ntry 1,700\ntry 2,710\nHajonta,7\n", "line 4: 'Hajonta' is not numbered"),
        ("a,b\n700 ms,1\n0.8 s,2\n", "line 3: '0.8 s'"),
        ("A ms,a_ms\n1,2\n", "two columns"),
        ("a_ms,b_ms\n1e200,2\n", "limit"),
        ("valid,a_ms\nFALSCH,1\n", "line 2: 'FALSCH'"),
        ("run,note\n1,fine\n", "no column"),
        ("PK\x03\x04", "save the sheet as CSV"),
    ];
    for (text, words) in cases {
        assert!(
            parse_runs(text).is_err_and(|error| error.to_string().contains(words)),
            "{text:?}: {:?}",
            parse_runs(text)
        );
    }
}

#[test]
fn claims_read_alike_from_csv_and_toml() {
    let csv = "Claims\nClaim;Metric;Before;After;Change;Verdict\nfp8;TTFT p95;800;600,0;;Confirmed\nbig;throughput;;;-12,5 %;FAILED\n";
    let toml = "[[claim]]\nname = 'fp8'\nmetric = 'ttft_p95'\nbaseline = 800\ncurrent = 600.0\nconclusion = 'pass'\n\n\
                [[claim]]\nmetric = 'throughput'\nchange = -0.125\nconclusion = 'fail'\n";
    let summed = "metric,before,after,change,runs,verdict\n,ms,ms,%,-,\nttft_p95,800,600,,1.0,pass\n\
                  throughput,,,-12.5,3.0,fail\nTotal,800,600,-12.5,4,\n";
    for text in [csv, toml, summed] {
        let claims = parse_claims(text).unwrap();
        let read: Vec<_> = claims.iter().map(|claim| (claim.metric.as_str(), claim.change, claim.conclusion)).collect();
        assert_eq!(read, [("ttft_p95", -0.25, ClaimVerdict::Pass), ("throughput", -0.125, ClaimVerdict::Fail)]);
    }
}

#[test]
fn a_claim_that_cant_be_scored_is_named_with_its_line() {
    let cases = [
        ("metric,change\nttft_p95,15\n", "line 2: '15' is not a share"),
        ("metric,baseline\nttft_p95,15\n", "line 2: a claim needs"),
        ("metric,baseline,current\nttft_p95,0,15\n", "line 2: a baseline"),
        ("metric;before;after\nttft_p95;998;1,002\n", "line 2: '1,002' may have"),
        ("metric,before,after,change\nttft_p95,700,701,-40%\n", "line 2: its values differ"),
        ("metric,change\n", "no claims"),
        ("a,b\n1,2\n", "header row"),
        ("\n[[claim]]\nmetric = 'a'\nchnage = '5%'\n", "line 2: a claim has no key 'chnage'"),
        ("[[claim]]\nmetric = \n", "line 2"),
    ];
    for (text, words) in cases {
        assert!(
            parse_claims(text).is_err_and(|error| error.to_string().contains(words)),
            "{text:?}: {:?}",
            parse_claims(text)
        );
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(500) })]

    #[test]
    fn numbers_come_back_in_either_locale(cents in prop::collection::vec((0u32..1_000_000_000, 0u32..1000), 1..8), is_german: bool) {
        let cell = |cents: u32| format!("{}{}{:02}", cents / 100, if is_german { ',' } else { '.' }, cents % 100);
        let separator = if is_german { ';' } else { ',' };
        let rows: String = cents.iter().map(|(a, b)| format!("{}{separator}{}\n", cell(*a), cell(*b))).collect();
        let runs = parse_runs(&format!("a_ms{separator}b_ms\n{rows}")).unwrap().runs;
        let read: Vec<_> = runs.iter().map(|run| run.metrics.get("a_ms").map(|value| (value * 100.0).round() as u32)).collect();
        prop_assert_eq!(read, cents.iter().map(|(a, _)| Some(*a)).collect::<Vec<_>>());
    }

    #[test]
    fn any_text_gives_finite_values_or_an_error(text in "(metric,|a_ms;|[0-9]{1,4}|[,;.\t\"#%e\u{e9} -]|\n|\r|\\[\\[){0,40}") {
        let values = parse_runs(&text).map(|table| table.runs).unwrap_or_default();
        prop_assert!(values.iter().flat_map(|run| run.metrics.iter()).all(|(_, value)| value.abs() < 1e100));
        prop_assert!(parse_claims(&text).unwrap_or_default().iter().all(|claim| claim.change > -1.0));
    }
}

#[test]
fn other_separators_inside_the_cells_of_a_plain_csv_file_are_text() {
    let table = parse_runs("run,model,ttft_p50_ms\n1,a|b;c,10.5\n2,a|b;c,11.5\n").unwrap();
    assert_eq!(table.runs[1].metrics.iter().collect::<Vec<_>>(), [("ttft_p50_ms", 11.5)]);
}
