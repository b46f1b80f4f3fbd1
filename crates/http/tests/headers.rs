//! Where an API key goes.

use tailmark_core::Api;
use tailmark_http::Header;

#[test]
fn azure_and_anthropic_get_a_key_and_a_token_each_in_its_own_header() {
    for (api, url, key, expected) in [
        (Api::Chat, "https://r.openai.azure.com", "s3cr3t", &["api-key"][..]),
        (Api::Chat, "https://r.openai.azure.com", "eyJhbGc.eyJhdWQ.c2ln", &["authorization"]),
        (Api::Chat, "https://gateway/openai/deployments/d", "s3cr3t", &["authorization", "api-key"]),
        (Api::Chat, "https://gateway/openai", "s3cr3t", &["authorization"]),
        (Api::Messages, "https://api.anthropic.com", "s3cr3t", &["x-api-key", "anthropic-version"]),
        (Api::Messages, "https://gateway", "s3cr3t", &["authorization", "x-api-key", "anthropic-version"]),
    ] {
        let headers = Header::for_api(api, &url.parse().unwrap(), Some(key)).unwrap();
        assert_eq!(headers.iter().map(Header::name).collect::<Vec<_>>(), expected, "{url}");
    }
}
