//! One request on a connection of its own, for what its reply says.

use tailmark_core::eval::EvalResponse as Said;
use tailmark_core::{Nanos, Prompt, Target};

use crate::Client;
use crate::decode::ResponseDecoder;
use crate::request::{Details, Template, without_echo};

impl Client {
    /// Waits for the reply, which the server may end before `output_tokens`.
    pub fn ask(&self, target: &Target, prompt: Prompt, output_tokens: u32, timeout: Nanos) -> Said {
        let details = Details { id: None, model: None, output_tokens, may_end_early: true, stream: target.stream };
        let request = Template::new(&self.route, target).fill(prompt, &details);
        let mut reply = ResponseDecoder::transcribed(target.api, output_tokens);
        self.route.exchange(&request, timeout, &mut reply);
        let mut said = reply.said();
        let length = said.reasoning.len() + said.answer.len();
        [&mut said.reasoning, &mut said.answer].into_iter().for_each(|text| self.route.hide_keys(text));
        if said.reasoning.len() + said.answer.len() != length {
            // They would spell the key out.
            said.tokens.clear();
        }
        if let Some(error) = &mut said.error {
            error.message = without_echo(&self.route.tidy(&error.message), &request);
        }
        said
    }
}
