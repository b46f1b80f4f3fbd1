use super::*;

#[test]
fn each_api_has_its_route_fields_and_headers() {
    let mock = Mock::raw(|request, out| {
        let counts = json!({ "input_tokens": 1, "output_tokens": 4, "prompt_tokens": 1 });
        match request.path.as_str() {
            "/v1/responses" if request.body["max_output_tokens"] == 1 => {
                out.json(400, &json!({ "error": "Invalid 'max_output_tokens': integer below minimum value" }));
            }
            "/v1/responses" => out.json(200, &json!({ "output": [{ "content": [{ "text": "a" }] }], "usage": counts })),
            "/v1/messages" => out.json(200, &json!({ "content": [{ "text": "a" }], "usage": counts })),
            "/v1/embeddings" => out.json(200, &json!({ "data": [{ "embedding": "AAAA" }], "usage": counts })),
            _ => tailmark_mock::healthy(request, out),
        }
    });
    let desk = Desk::new();
    let last_of = |api: &str| {
        desk.assert_sound(&desk.once(&mock.url(), &format!("--requests 2 --api {api} --api-key s3cr3t")), 2);
        mock.requests().into_iter().rfind(|request| request.method == "POST").unwrap()
    };
    let fields = |request: &tailmark_mock::Request| {
        request.body.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ")
    };
    assert_eq!(
        fields(&last_of("responses")),
        "model input stream temperature ignore_eos skip_special_tokens store max_output_tokens"
    );
    let message = last_of("messages");
    assert_eq!(fields(&message), "model messages stream temperature ignore_eos skip_special_tokens max_tokens");
    assert_eq!([&message.headers["x-api-key"], &message.headers["anthropic-version"]], ["s3cr3t", "2023-06-01"]);
    assert_eq!(fields(&last_of("embeddings")), "model input");
    assert!(
        desk.metric("input_tok_s") > 0.0
            && !desk.read("r.json").contains("throughput_tok_s")
            && !desk.warns("short_output")
    );
}

#[test]
fn each_request_carries_an_id_that_leads_back_to_its_record() {
    let (mock, desk) = (healthy(), Desk::new());
    desk.tailmark(&format!(
        "run --url {} --warmup 1 --requests 2 --repeat 2 --concurrency 1 --output-tokens 2 -o r.json",
        mock.url()
    ));
    let tags = [0, 1].map(|run| desk.result()["runs"][run]["tag"].as_str().unwrap().to_string());
    let expected: Vec<_> = tags.iter().flat_map(|tag| ["w0", "0", "1"].map(|id| format!("{tag}-{id}"))).collect();
    assert_eq!(mock.load().iter().map(|request| request.headers["x-request-id"].clone()).collect::<Vec<_>>(), expected);
    assert_ne!(tags[0], tags[1]);
    desk.once(&mock.url(), "--requests 1 --header X-Request-Id:mine");
    assert_eq!(mock.load().pop().unwrap().headers["x-request-id"], "mine");
}
