use tailmark_analysis::{CompareOptions, RunSet, compare};
use tailmark_core::{Deployment, Engine, Environment, GpuModel, Image, Machine};

use super::run_sets::*;
use super::*;

/// Each change's name, with those that follow from it.
fn changes(before: impl Fn(&mut Environment), after: impl Fn(&mut Environment)) -> Vec<String> {
    let run_set = |set: &dyn Fn(&mut Environment)| {
        let mut result = result(Plan::default(), Engine::Vllm, &[("a", "1")], runs(&[(P95, &around(100.0))]));
        set(&mut result.environment);
        RunSet::of("side", &result)
    };
    let changes = compare(&run_set(&before), &run_set(&after), &CompareOptions::default()).changes;
    changes.into_iter().map(|change| [vec![change.setting], change.follows].concat().join(" > ")).collect()
}

fn launched(command: &'static str, shown: &'static [(&str, &str)]) -> impl Fn(&mut Environment) {
    move |environment| {
        environment.deployment.command = Some(command.into());
        environment.server.settings.extend(shown.iter().map(|(name, value)| (name.to_string(), value.to_string())));
    }
}

#[test]
fn flags_and_variables_that_differ_are_named_and_ports_are_not() {
    let before =
        launched("ssh -L 1:h:1 h 'PORT=1 OMP_NUM_THREADS=2 serve --port 1 --threads=2 --seed -1 --x_y 3'", &[]);
    let after =
        launched("ssh -L 2:h:2 h 'PORT=2 OMP_NUM_THREADS=4 serve --x-y=3 --seed -1 --fast --threads 2 --port=2'", &[]);
    assert_eq!(changes(before, after), ["env.OMP_NUM_THREADS", "launch.--fast"]);
}

#[test]
fn a_flag_that_the_engine_shows_is_one_change() {
    let one = || launched("llama-server -np 1 -t 1 -c 8", &[("slots", "1"), ("n_ctx", "8")]);
    let eight = |command| launched(command, &[("slots", "8"), ("n_ctx", "1")]);
    assert_eq!(changes(one(), eight("llama-server -np 8 -t 1 -c 8")), ["slots > n_ctx"]);
    assert_eq!(changes(one(), eight("llama-server -np 8 -t 8 -c 9")), ["launch.-c", "launch.-t", "slots > n_ctx"]);
    let on = launched("vllm serve a", &[("cache_config.enable_prefix_caching", "true")]);
    let off = launched("vllm serve a --no-enable-prefix-caching", &[("cache_config.enable_prefix_caching", "false")]);
    assert_eq!(changes(on, off), ["cache_config.enable_prefix_caching"]);
    let [a, b] = [("vllm serve /m/a", &[("model_path", "a")]), ("vllm serve /m/b", &[("model_path", "b")])];
    assert_eq!(changes(launched(a.0, a.1), launched(b.0, b.1)), ["model_path"]);
    let [small, large] = [("v -x 1", &[("num_gpu_blocks", "1")]), ("v -x 2", &[("num_gpu_blocks", "2")])];
    assert_eq!(changes(launched(small.0, small.1), launched(large.0, large.1)), ["launch.-x > num_gpu_blocks"]);
}

fn deployed(mark: &'static str) -> impl Fn(&mut Environment) {
    move |environment| {
        let gpus = vec![GpuModel { name: mark.into(), memory_bytes: None }];
        environment.deployment = Deployment {
            machine: Some(Machine { gpus, driver: Some(mark.into()), ..Machine::default() }),
            command: Some(format!("docker run --rm vllm:{mark} --revision {mark}")),
            revision: Some(mark.into()),
            image: Some(Image { name: format!("vllm:{mark}"), digest: Some(mark.into()) }),
            ..Deployment::default()
        };
    }
}

#[test]
fn what_both_run_sets_recorded_is_compared_and_no_more() {
    assert_eq!(changes(deployed("a"), deployed("b")), ["driver", "gpu", "image", "revision"]);
    assert_eq!(changes(deployed("a"), |_| ()), [""; 0]);
    let of_version = |version: &'static str| {
        move |environment: &mut Environment| {
            environment.server.version = Some(version.into());
            environment.deployment.image = Some(Image { name: "vllm".into(), digest: Some(version.into()) });
            environment.notes.extend((version == "2").then(|| ("fan".into(), "off".into())));
        }
    };
    assert_eq!(changes(of_version("1"), of_version("2")), ["note.fan", "version > image"]);
}

#[test]
fn dynamo_s_kinds_of_worker_follow_from_its_command() {
    let whole = launched("serve.sh", &[("worker_types", "aggregated")]);
    let split = launched("serve.sh --split", &[("worker_types", "decode, prefill")]);
    assert_eq!(changes(whole, split), ["launch.--split > worker_types"]);
}
