//! A container image's digest.

use tailmark_core::Image;
use tailmark_util::shell::quote;
use tailmark_util::text::printable;

use crate::Shell;

const RUNTIMES: [&str; 3] = ["docker", "podman", "nerdctl"];
/// The flags of `docker run` that take no value, beside clusters such as `-it`.
const SWITCHES: [&str; 12] = [
    "--rm",
    "--detach",
    "--init",
    "--interactive",
    "--tty",
    "--privileged",
    "--read-only",
    "--publish-all",
    "--no-healthcheck",
    "--oom-kill-disable",
    "--quiet",
    "--replace",
];

fn is_runtime(word: &str) -> bool {
    RUNTIMES.contains(&word.rsplit('/').next().unwrap_or(word))
}

pub(crate) fn starts_container(words: &[String]) -> bool {
    words.iter().any(|word| is_runtime(word))
}

/// The image that a command's words pin by a digest, or give to `docker run`.
pub(crate) fn named_in(words: &[String]) -> Option<&str> {
    let pinned = words.iter().find(|word| word.contains("@sha256:")).and_then(|word| word.rsplit('=').next());
    let mut rest = words.iter().skip_while(|word| !is_runtime(word)).skip_while(|word| *word != "run").skip(1);
    while let Some(word) = rest.next().filter(|_| pinned.is_none()) {
        match word.strip_prefix('-') {
            None => return Some(word.as_str()).filter(|name| !name.contains('$')),
            Some(flag)
                if flag.contains('=') || flag.chars().all(|c| "ditPq".contains(c)) || SWITCHES.contains(&&**word) => {}
            Some(short) if !short.starts_with('-') && short.len() > 1 => {}
            Some(_) => drop(rest.next()),
        }
    }
    pinned
}

/// `host` is where the image is, if that is known. The same tag may be another image elsewhere.
pub(crate) fn identify(name: &str, host: Option<&Shell>) -> Image {
    let inspect = |shell: &Shell| {
        let format = quote("{{range .RepoDigests}}{{.}} {{end}}sha256:{{.Id}}");
        let tries = RUNTIMES.map(|runtime| format!("{runtime} image inspect --format {format} -- {}", quote(name)));
        digest_in(&shell.run(&tries.join(" || ")).ok()?.stdout)
    };
    Image { name: printable(name, 300), digest: digest_in(name).or_else(|| inspect(host?)) }
}

fn digest_in(text: &str) -> Option<String> {
    let mut candidates = text.split("sha256:").skip(1).filter_map(|rest| rest.get(..64));
    candidates.find(|hex| hex.bytes().all(|byte| byte.is_ascii_hexdigit())).map(|hex| format!("sha256:{hex}"))
}

#[cfg(test)]
mod tests {
    use tailmark_util::shell::flat_words;

    use super::*;

    #[test]
    fn the_image_is_not_confused_with_the_values_of_flags() {
        let cases = [
            (
                "docker run --rm -it --gpus all -p 1:2 -v/a:/b --ipc=host -e A=b vllm/vllm:v1 --model m",
                Some("vllm/vllm:v1"),
            ),
            ("ssh h 'sudo /bin/podman run -d --name x img -c 1'", Some("img")),
            ("helm install x --set image=a/b@sha256:12", Some("a/b@sha256:12")),
            ("docker run -d $IMAGE", None),
            ("docker compose up", None),
            ("uv run vllm serve m", None),
        ];
        for (command, image) in cases {
            assert_eq!(named_in(&flat_words(command)), image, "{command}");
        }
    }
}
