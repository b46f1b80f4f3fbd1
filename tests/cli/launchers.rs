//! `--launcher`, with a shell script in a scheduler's place.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::shards::bodies;
use super::*;

/// Three tasks, each with all of the input and with a label on its output, as `srun -l` has it.
const THREE: &str = r#"
pipes=$(mktemp -d)
for task in 0 1 2; do
    mkfifo $pipes/$task
    sh -c 'echo $$ > pid$0; cd /; SLURM_PROCID=$0 SLURM_NTASKS=3 exec "$@"' $task "$@" < $pipes/$task |
        while IFS= read -r line; do printf '%s: %s\n' $task "$line"; done &
done
tee -p $pipes/0 $pipes/1 > $pipes/2
wait
"#;

impl Desk {
    fn launching(&self, script: &str, args: &str) -> Command {
        self.write("launch", script);
        let mut command = self.command(args);
        command.args(["--launcher", "sh launch"]).env("PATH", std::env::var_os("PATH").unwrap());
        command
    }

    fn launched(&self, args: &str) -> Ran {
        self.launching(THREE, args).output().unwrap().into()
    }

    fn task(&self, index: u32) -> Pid {
        Pid::from_raw(self.read(&format!("pid{index}")).trim().parse().unwrap())
    }

    fn has_live_task(&self) -> bool {
        let stat = |index| std::fs::read_to_string(format!("/proc/{}/stat", self.task(index)));
        (0..3).any(|index| stat(index).is_ok_and(|stat| !stat.contains(") Z ")))
    }

    /// Returns once load is reaching `mock`.
    fn start_long_run(&self, mock: &Mock) -> Child {
        let child = self.launching(THREE, &once(&mock.url(), "--duration 10m")).spawn().unwrap();
        wait_until(|| self.records().len() >= 30);
        child
    }
}

fn paced() -> Mock {
    Mock::start(|request, out| out.reply(request, 10))
}

#[test]
fn a_launched_sweep_sends_what_one_client_would_and_keeps_its_key_to_itself() {
    let (desk, mock, alone) = (Desk::new(), healthy(), healthy());
    desk.write("c.csv", (0..40).fold("n;question\n".to_string(), |all, row| format!("{all}{row};why {row} é\n")));
    let flags = "--concurrency 2,7 --requests 20 --warmup 3 --repeat 2 --salt 7 --corpus c.csv --column prompt=question \
                 --output-tokens 300 --api-key sk-not-for-any-file";
    let ran = desk.launched(&format!("sweep --url {} {flags} -o r.json", mock.url()));
    desk.tailmark(&format!("sweep --url {} {flags} -o alone.json", alone.url()));
    assert_eq!((bodies(mock.load()), mock.load().len()), (bodies(alone.load()), 4 * 23), "{}", ran.err);
    assert!(mock.load().iter().all(|request| request.headers["authorization"] == "Bearer sk-not-for-any-file"));
    assert!(mock.requests().iter().filter(|it| it.method == "POST" && !it.is_load()).count() <= 3);
    let result = desk.result();
    let shards = [0, 1].map(|point| result["points"][point]["runs"][1]["shards"]["count"].as_u64());
    assert_eq!(
        (shards, &result["points"][1]["runs"][0]["metrics"]["output_tokens"]),
        ([Some(2), Some(3)], &json!(6000))
    );
    assert!(![ran.out, ran.err, desk.read("r.json")].concat().contains("not-for-any-file") && !desk.has_live_task());
}

#[test]
fn an_open_loop_with_a_warm_up_is_sent_as_one_client_would() {
    let (desk, mock, alone) = (Desk::new(), healthy(), healthy());
    let flags = "--rate 50 --warmup 4 --requests 12 --repeat 1 --output-tokens 2..40 --salt 5";
    let ran = desk.launched(&format!("run --url {} {flags} -o r.json", mock.url()));
    desk.tailmark(&format!("run --url {} {flags} -o alone.json", alone.url()));
    assert_eq!((bodies(mock.load()), mock.load().len()), (bodies(alone.load()), 16), "{}", ran.err);
    assert_eq!(desk.result()["environment"]["shards"], 3);
}

#[test]
fn shards_resume_the_sessions_that_one_client_would() {
    let (desk, mock, alone) = (super::agent_replay::long_sessions(), paced(), paced());
    let flags =
        "--corpus traces --scale 1/8 --max-think 0 --concurrency 5 --warmup 0 --duration 2s --repeat 1 --salt 5";
    let resumed = || {
        let turns = desk.records().into_iter().filter(|it| it.id >= tailmark_core::Request::FIRST_OF_WARMUP);
        turns.map(|it| it.id - u64::from(it.turn)).collect::<std::collections::BTreeSet<_>>()
    };
    let ran = desk.launched(&format!("run --url {} {flags} -o r.json", mock.url()));
    let of_shards = resumed();
    desk.tailmark(&format!("run --url {} {flags} -o r.json", alone.url()));
    assert_eq!((of_shards.len(), of_shards), (5, resumed()), "{}", ran.err);
    let priming = |mock: &Mock| {
        bodies(
            mock.requests()
                .into_iter()
                .filter(|it| it.tag_and_id().is_some_and(|(tag, _)| tag.contains("prime")))
                .collect(),
        )
    };
    assert_eq!((priming(&mock).len(), priming(&mock)), (5, priming(&alone)));
}

#[test]
fn a_launcher_that_waits_in_a_queue_ends_with_the_command() {
    let (desk, mock) = (Desk::new(), healthy());
    let queued = "for task in 0 1 2; do echo $$ > pid$task; done; touch queued; exec sleep 600";
    let mut child = desk.launching(queued, &once(&mock.url(), "")).spawn().unwrap();
    wait_until(|| desk.path("queued").exists());
    // Its watchdog is started just after it.
    std::thread::sleep(Duration::from_secs(1));
    signal(&child, Signal::SIGINT);
    child.wait().unwrap();
    wait_until(|| !desk.has_live_task());
}

#[test]
fn a_search_and_a_study_take_a_launcher_too() {
    let (desk, mock) = (Desk::new(), paced());
    let search =
        "--slo ttft_p50:20s --start-rate 20 --warmup 200ms --search-window 1s --confirm-window 1s --output-tokens 4";
    let ran = desk.launched(&format!("capacity --url {} {search} --max-total-tokens 20000 -o r.json", mock.url()));
    assert!(ran.err.contains("started 3 shards") && !desk.records().is_empty(), "{}", ran.err);
    let spent = &desk.result()["spent"];
    assert!(spent["prompt_tokens"].as_u64().unwrap() + spent["output_tokens"].as_u64().unwrap() <= 20_000);

    let arms = ["a", "b"].map(|name| format!("[[arm]]\nname = '{name}'\nurl = '{}'\n", mock.url())).concat();
    let run = "[run]\nlauncher = 'sh launch'\nwarmup = 0\nrequests = 9\noutput_tokens = 4";
    desk.write("s.toml", format!("repeats = 2\n{run}\n{arms}"));
    let mut study = desk.command("experiment s.toml --json");
    let result = Ran::from(study.env("PATH", std::env::var_os("PATH").unwrap()).output().unwrap()).json();
    let run = &result["arms"][1]["runs"][0];
    assert_eq!((&run["shards"]["count"], &run["metrics"]["requests"]), (&json!(3), &json!(9)));
}

#[test]
fn an_interrupt_brings_in_every_shards_records() {
    let (desk, mock) = (Desk::new(), paced());
    let child = desk.start_long_run(&mock);
    signal(&child, Signal::SIGINT);
    assert_eq!(Ran::from(child.wait_with_output().unwrap()).code, 130);
    assert!(desk.records().len() >= mock.load().len() && !desk.has_live_task());
}

#[test]
fn a_shard_that_dies_makes_the_run_invalid_and_is_named() {
    let (desk, mock) = (Desk::new(), paced());
    let child = desk.start_long_run(&mock);
    kill(desk.task(1), Signal::SIGKILL).unwrap();
    Ran::from(child.wait_with_output().unwrap()).assert_refused(4, "shard 1 was lost");
    assert!(desk.result()["runs"][0]["valid"] == false && !desk.has_live_task());
}

#[test]
fn no_shard_outlives_a_kill() {
    let (desk, mock) = (Desk::new(), paced());
    let mut child = desk.start_long_run(&mock);
    child.kill().and_then(|()| child.wait()).unwrap();
    wait_until(|| !desk.has_live_task());
}

#[test]
fn a_launcher_that_does_not_work_is_explained() {
    let (desk, mock) = (Desk::new(), healthy());
    desk.write("c.txt", "one prompt\n");
    for (script, flags, words) in [
        ("exit 9", "", "it ended (exit status: 9) before any shard had started"),
        ("\"$@\" < /dev/null", "", "it must forward its standard input to every shard"),
        ("export TAILMARK_SHARD=0/2; \"$@\" < /dev/null; \"$@\"", "", "conflicts with another"),
        ("TAILMARK_SHARD=0/2 \"$@\" < /dev/null", "", "before shard 1/2 had started"),
        ("echo other > c.txt; exec \"$@\"", "--corpus c.txt", "its copy of the corpus differs"),
        ("", "--gated 4", "--gated waits for every reply"),
    ] {
        Ran::from(desk.launching(script, &once(&mock.url(), flags)).output().unwrap()).assert_refused(2, words);
    }
    assert!(mock.load().is_empty());
    desk.write("tailmark.toml", "launcher = 'touch ran'");
    desk.once(&mock.url(), "").assert_refused(2, "cannot run commands");
}

#[test]
#[ignore = "needs Slurm, which .ci/slurm starts"]
fn under_slurm_the_batch_script_and_srun_send_what_one_client_does() {
    let (desk, [batch, launched, alone]) = (Desk::new(), [healthy(), healthy(), healthy()]);
    let load = "--rate 50 --requests 41 --warmup 5 --repeat 1 --salt 3 --output-tokens 400";
    let folder = std::path::Path::new(BINARY).parent().unwrap().display();
    let in_job = |program: &str, args: String| {
        let mut command = Command::new(program);
        command.args(args.split(' ')).current_dir(desk.0.path()).env("HF_HUB_OFFLINE", "1").env("LEAD", "10");
        command.env("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap())).env("TAILMARK_VERBOSE", "1");
        command
    };
    std::fs::copy(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/slurm.sbatch"), desk.path("job")).unwrap();
    let job = format!("--wait --parsable --nodes=1 --cpus-per-task=1 --output=log job --url {} {load}", batch.url());
    let number = Ran::from(in_job("sbatch", job).output().unwrap()).out;
    assert!(desk.path(&format!("tailmark-{}/result.json", number.trim())).exists(), "{}", desk.read("log"));
    assert!(desk.read("log").contains("sent by 4 shards"));

    let mut run = in_job("tailmark", format!("run --url {} {load} -o r.json", launched.url()));
    let ran = Ran::from(run.args(["--launcher", "srun -n 4"]).output().unwrap());
    assert_eq!((desk.metric("requests"), desk.metric("errors")), (41.0, 0.0), "{}", ran.err);
    assert_eq!(desk.result()["runs"][0]["shards"]["count"], 4);

    desk.tailmark(&format!("run --url {} {load} -o alone.json", alone.url()));
    assert_eq!([batch, launched].map(|mock| bodies(mock.load())), [(); 2].map(|()| bodies(alone.load())));
}
