//! Replies captured from real engines. Opt in with `TAILMARK_TEST_DATA`, a folder that holds `wire/ENGINE/*.http`.

use std::path::PathBuf;

use super::*;

#[test]
#[ignore = "needs TAILMARK_TEST_DATA"]
fn captured_replies_decode_to_the_engines_own_counts() {
    let folder = PathBuf::from(std::env::var("TAILMARK_TEST_DATA").unwrap()).join("wire");
    for engine in ["llama-cpp", "vllm"] {
        let read = |name: &str| std::fs::read(folder.join(engine).join(name).with_extension("http")).unwrap();
        let streams = ["chat-stream", "chat-stream-cached", "chat-stream-ignore-eos", "chat-stream-logprobs"];
        for name in
            streams.into_iter().chain(["completions-stream", "completions-stream-multibyte", "chat", "completions"])
        {
            let (record, text) = (decode_bytes(&read(name)), String::from_utf8(read(name)).unwrap());
            let last =
                |key: &str| text.rsplit_once(key).and_then(|(_, rest)| rest.split([',', '}']).next()?.parse().ok());
            assert_eq!(record.failure(), None, "{engine} {name}");
            assert_eq!(record.output_tokens, last("\"completion_tokens\":"), "{engine} {name}");
            assert_eq!(record.prompt_tokens, last("\"prompt_tokens\":"), "{engine} {name}");
            assert_eq!(record.unknown_field, None, "{engine} {name}");
            assert_eq!(record.unstreamed, !name.contains("stream"));
        }
        assert_eq!(decode_bytes(&read("chat-stream-cached")).chunk_gaps.len(), 4);
        for (api, name) in [(Api::Responses, "responses-stream"), (Api::Messages, "messages-stream")] {
            let record = decode_bytes_in(api, &read(name));
            let seen = (kind(&record), record.prompt_tokens, record.output_tokens, record.chunk_gaps.len());
            assert_eq!(seen, (None, Some(37), Some(8), 7), "{engine} {name}");
        }
        let uncounted = decode_bytes(&read("chat-stream-no-usage"));
        assert_eq!(uncounted.output_tokens, (engine == "llama-cpp").then_some(4), "llama.cpp's timings count");
        assert_eq!(kind(&decode_bytes(&read("error-too-long-stream"))), Some(ErrorKind::Rejected));
    }
}
