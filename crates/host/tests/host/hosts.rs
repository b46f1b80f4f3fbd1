use std::path::Path;

use tailmark_core::{Bytes, Nanos};
use tailmark_host::Shell;
use tailmark_host::system::{HostRequirements, machine};
use tailmark_host::telemetry::{gpus, parse_gpus, still_busy, wait_for_idle};
use tailmark_util::shell::quote;
use tempfile::TempDir;

const HEADER: &str =
    "driver_version, memory.total [MiB], memory.used [MiB], memory.free [MiB], utilization.gpu [%], name";
/// As ssh does, it greets, joins its words, and has a shell read them again.
const LIKE_SSH: &str = r#"sh -c 'echo Welcome; exec sh -c "$*"' ssh"#;

fn table(rows: &[(u32, u32)]) -> String {
    let row = |(used, busy): &(u32, u32)| {
        format!("550.54.15, 40960 MiB, {used} MiB, {} MiB, {busy} %, Some GPU\n", 40960 - used)
    };
    format!("{HEADER}\n{}", rows.iter().map(row).collect::<String>())
}

/// A host whose home and only programs, beside a few basic ones, are in the folder.
fn host(nvidia_smi: Option<&str>) -> (TempDir, Shell) {
    let folder = tempfile::tempdir().unwrap();
    let path = quote(&folder.path().to_string_lossy());
    let link = "for it in sh df dirname; do ln -s $(command -v $it) .; done";
    let fake =
        nvidia_smi.map(|script| format!("printf '#!/bin/sh\\n%s' {} > nvidia-smi; chmod +x nvidia-smi", quote(script)));
    Shell::here().run(&format!("cd {path}; {link}; {}", fake.unwrap_or_default())).unwrap();
    (folder, Shell::through(&format!("env HOME={path} PATH={path} {LIKE_SSH}")))
}

fn printing(text: &str) -> String {
    format!("printf %s {}", quote(text))
}

#[test]
fn a_script_arrives_whole_however_many_shells_lie_on_the_way() {
    let text = "a  'b' \"$HOME\" `c` \\ ; é\n*";
    let twice = format!("{LIKE_SSH} {}", quote(LIKE_SSH));
    for prefix in ["", "env A=1", LIKE_SSH, &twice] {
        let output = Shell::through(prefix).run(&format!("{}; echo why >&2; exit 3", printing(text))).unwrap();
        assert_eq!(
            (output.stdout.as_str(), output.code, output.complaint().as_str()),
            (text, Some(3), "why"),
            "{prefix}"
        );
    }
}

#[test]
fn a_terminal_that_echoes_the_script_does_not_change_its_output() {
    let echoing = Shell::through(r#"sh -c 'script=$(cat); printf "%s\n" "$script"; printf "%s\n" "$script" | "$0"'"#);
    assert_eq!(echoing.run("printf ok").unwrap().stdout, "ok");
}

#[test]
fn a_container_is_asked_to_take_the_script_on_standard_input() {
    let folder = tempfile::tempdir().unwrap();
    let docker = folder.path().join("docker");
    std::fs::write(&docker, r#"case "$*" in *"exec -i "*) sh ;; *) sh </dev/null ;; esac"#).unwrap();
    let run = |words: &str| Shell::through(&format!("sh {} {words}", docker.display())).run("cat; printf ok");
    for words in ["exec vllm", "--context gpu exec vllm", "exec -i vllm"] {
        assert_eq!(run(words).unwrap().stdout, "ok", "{words}");
    }
    assert!(run("attach vllm").err().unwrap().0.ends_with("add -i, or drop -n"));
}

#[test]
fn a_shell_that_fails_hangs_or_floods_says_so_without_its_secrets() {
    let error = |shell: Shell, script| shell.run(script).err().unwrap().0;
    let refused = error(Shell::through("PASSWORD=s3cr3t sh -c 'echo $PASSWORD is denied >&2; exit 255'"), "true");
    assert!(refused.ends_with("did not run a command: [secret] is denied") && !refused.contains("s3cr3t"), "{refused}");
    assert!(error(Shell::here().within(Nanos::from_millis(50)), "sleep 600").contains("did not answer within 50 ms"));
    assert!(error(Shell::here(), "yes").contains("4 MiB"));
}

#[test]
fn another_machine_is_described_as_this_one_would_describe_itself() {
    let [here, there] =
        [Shell::here(), Shell::through(&format!("env OMP_NUM_THREADS=99 {LIKE_SSH}"))].map(|it| machine(&it).unwrap());
    assert!(there.cores < 99 || here.cores >= 99);
    assert_eq!(here, tailmark_core::Machine { cores: here.cores, ..there });
}

#[test]
fn gpus_may_be_absent_broken_or_without_readings() {
    assert_eq!(gpus(&host(None).1).unwrap(), []);
    assert!(gpus(&host(Some("echo Driver/library version mismatch; exit 18")).1).unwrap_err().0.ends_with("mismatch"));
    let shared = format!("WARNING: a, b\n{HEADER}\n580.1, [N/A], [N/A], [Not Supported], [N/A], GB10, rev 2\n");
    let found = gpus(&host(Some(&printing(&shared))).1).unwrap();
    assert_eq!(
        (found.len(), found[0].name.as_str(), found[0].memory_total, found[0].utilization),
        (1, "GB10, rev 2", None, None)
    );
    assert_eq!(parse_gpus(&table(&[(1024, 7)]))[0].memory_used, Some(Bytes(1 << 30)));
}

#[test]
fn idle_is_what_was_there_before_the_server_started() {
    let before = parse_gpus(&table(&[(2048, 30), (0, 0)]));
    let busy = |rows: &[(u32, u32)]| still_busy(&before, &parse_gpus(&table(rows)));
    assert!(busy(&[(2060, 33), (0, 100)]).is_empty());
    assert_eq!(
        busy(&[(0, 0), (512, 90)]),
        ["GPU 1 holds 512 MiB, against 0 B before", "GPU 1 is 90% busy, against 0% before"]
    );
    assert_eq!(busy(&[(0, 0)]).len(), 1);
    let [held, freed] = [9000, 0].map(|used| printing(&table(&[(0, 0), (used, 0)])));
    let (_folder, shell) = host(Some(&format!("if test -e ~/asked; then {freed}; else : > ~/asked; {held}; fi")));
    assert!(wait_for_idle(&shell, &before, Nanos::from_secs(60), || false).unwrap().is_empty());
    let (_folder, shell) = host(Some(&held));
    assert_eq!(wait_for_idle(&shell, &before, Nanos::ZERO, || false).unwrap().len(), 1);
    assert_eq!(wait_for_idle(&shell, &before, Nanos::MAX, || true).unwrap().len(), 1);
}

#[test]
fn every_unmet_need_is_listed() {
    let (folder, shell) = host(Some(&printing(&table(&[(30_720, 0), (0, 0)]))));
    std::fs::write(folder.path().join("it's here"), "").unwrap();
    let unmet = |text: &str| toml::from_str::<HostRequirements>(text).unwrap().unmet(&shell).unwrap();
    let met =
        "min_driver = 550\nfree_gpu_memory = '40GiB'\nfree_disk = '1kB'\ndisk_path = '~/not/yet'\nprograms = ['df']";
    assert_eq!(unmet(&format!("{met}\nfiles = [\"~/it's here\"]")), [""; 0]);
    let mut found = unmet(
        "min_driver = '550.120'\ngpus = 3\nfree_gpu_memory = '20 GiB'\nfree_disk = '900000TiB'\n\
         files = ['/', '$(: > ~/ran)']\nprograms = ['vllm', 'sh']",
    );
    assert!(found.pop().unwrap().starts_with("needs 900000 TiB of free disk at ., and has "));
    let expected = [
        "needs 3 GPUs, and has 2",
        "needs driver 550.120 or later, and has 550.54.15",
        "needs 20 GiB free on 3 GPUs, and has 10 GiB, 40 GiB",
        "$(: > ~/ran) can't be read",
        "vllm is not installed, or not on PATH",
    ];
    assert!(found == expected && !Path::exists(&folder.path().join("ran")), "{found:?}");
    assert!(
        HostRequirements { gpus: Some(1), ..HostRequirements::default() }.unmet(&host(None).1).unwrap()[0]
            .contains("absent")
    );
}

#[test]
fn a_need_that_could_be_misread_is_refused() {
    for (text, words) in
        [("gpu = 1", "unknown field"), ("min_driver = 550.120", "in quotes"), ("free_disk = 80", "80GiB")]
    {
        assert!(toml::from_str::<HostRequirements>(text).unwrap_err().to_string().contains(words), "{text}");
    }
}
