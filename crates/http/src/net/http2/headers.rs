//! Heads between their HTTP/1.1 text and the `http` crate's types.

use http::{HeaderValue, Request, Uri, response};
use memchr::memmem;

/// They concern one HTTP/1.1 connection, and HTTP/2 forbids them.
const HOP_BY_HOP: [&str; 6] = ["connection", "keep-alive", "proxy-connection", "te", "transfer-encoding", "upgrade"];

/// The head and the body of one of our own requests.
pub(super) fn parse_request<'a>(request: &'a [u8], scheme: &str) -> http::Result<(Request<()>, &'a [u8])> {
    let (head, body) =
        memmem::find(request, b"\r\n\r\n").map_or((request, &[][..]), |at| (&request[..at], &request[at + 4..]));
    let head = String::from_utf8_lossy(head);
    let mut lines = head.lines();
    let mut start = lines.next().unwrap_or("").split(' ');
    let mut request = Request::builder().method(start.next().unwrap_or(""));
    let mut uri = Uri::builder().scheme(scheme).path_and_query(start.next().unwrap_or(""));
    for (name, value) in lines.filter_map(|line| line.split_once(": ")) {
        if name == "host" {
            uri = uri.authority(value);
        } else if !HOP_BY_HOP.contains(&name) {
            // No table keeps these: each request then costs the same, and no key lingers in a gateway.
            let mut value = HeaderValue::from_str(value)?;
            value.set_sensitive(true);
            request = request.header(name, value);
        }
    }
    Ok((request.uri(uri.build()?).body(())?, body))
}

/// As the head of a chunked HTTP/1.1 response.
pub(super) fn response_head(head: &response::Parts) -> Vec<u8> {
    let status = head.status.as_u16();
    // These end with their head in HTTP/1.1, when the stream here may still be open.
    let close = if matches!(status, 204 | 304) { "connection: close\r\n" } else { "" };
    let mut text = format!("HTTP/1.1 {status} \r\ntransfer-encoding: chunked\r\n{close}").into_bytes();
    for (name, value) in &head.headers {
        [name.as_ref(), &b": "[..], value.as_bytes(), b"\r\n"].iter().for_each(|part| text.extend_from_slice(part));
    }
    text.extend_from_slice(b"\r\n");
    text
}
