//! Experiments through the public API, on the simulator.

use tailmark::{Event, ExperimentSpec, Runner};
use tailmark_analysis::Status;

const FILE: &str = "repeats = 2
[run]
sim = 'default'
warmup = 0
requests = 8
[stage.first]
command = 'run --repeat 1'
[stage.second]
[[arm]]
name = 'A'
[[arm]]
name = 'B'
set = 'max_num_seqs=1'
";

#[test]
fn an_experiment_is_planned_run_in_part_and_resumed() {
    let folder = tempfile::tempdir().unwrap();
    let spec = ExperimentSpec::from_toml(FILE).unwrap().output(folder.path().join("r.json"));
    assert_eq!(Runner::new(spec.clone()).dry_run().unwrap().plan.schedule.len(), 6);

    let part = Runner::new(spec.clone().only_stages(["first".into()])).run().unwrap();
    assert!(part.partial && part.cost.tokens.output_tokens > 0);
    assert_eq!(part.stages[0].commands.iter().map(|it| it.exit_code).collect::<Vec<_>>(), [Some(0); 2]);
    assert!(Runner::new(spec.clone()).run().unwrap_err().to_string().contains("--resume"));

    let mut runs = 0;
    let count = |event: Event| runs += usize::from(matches!(event, Event::JobEnded(_)));
    let whole = Runner::new(spec.resume(true)).on_event(count).run().unwrap();
    assert_eq!((runs, whole.outcome().status), (4, Status::Passed));
    assert_eq!(whole.stages[0].commands, part.stages[0].commands);
}

#[test]
fn a_spec_goes_through_serde_without_its_secrets() {
    let arm = serde_json::json!({ "name": "A", "command": "serve {port}", "api_key": "sk-s3cr3t-0123456789" });
    let spec: ExperimentSpec = serde_json::from_value(serde_json::json!({ "repeats": 3, "arm": [arm] })).unwrap();
    let stored = serde_json::to_value(&spec).unwrap();
    assert!(stored["repeats"] == 3 && stored["arm"][0]["name"] == "A" && !stored.to_string().contains("s3cr3t"));
    assert!(!format!("{spec:?}").contains("s3cr3t"));
    let again = serde_json::from_value::<ExperimentSpec>(stored).unwrap_err();
    assert!(again.to_string().starts_with("api_key: [secret] marks a removed secret"), "{again}");
    let misspelt = serde_json::from_value::<ExperimentSpec>(serde_json::json!({ "repeets": 3 })).err().unwrap();
    assert!(misspelt.to_string().contains("did you mean repeats?"), "{misspelt}");
}

#[test]
fn an_arm_with_a_command_is_refused_at_once_without_the_tailmark_program() {
    const NAME: &str = "experiment_specs::an_arm_with_a_command_is_refused_at_once_without_the_tailmark_program";
    // The PATH is the whole process's, so the test runs again in one that has none.
    if std::env::var_os("PATH").is_some() {
        let mut again = std::process::Command::new(std::env::current_exe().unwrap());
        let ran = again.args([NAME, "--exact"]).env_remove("PATH").output().unwrap();
        return assert!(String::from_utf8_lossy(&ran.stdout).contains(" 1 passed"), "{ran:?}");
    }
    let folder = tempfile::tempdir().unwrap();
    let spec = ExperimentSpec::from_toml("[[arm]]\nname = 'A'\ncommand = 'true {port}'").unwrap();
    let error = Runner::new(spec.output(folder.path().join("r.json"))).run().unwrap_err();
    assert!(error.to_string().contains("put it on the PATH"), "{error}");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
