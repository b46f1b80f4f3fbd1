//! One request on a connection of its own.

use tailmark_core::eval::EvalResponse;
use tailmark_core::{Nanos, Prompt, RequestRecord, Target};

use crate::Client;
use crate::decode::ResponseDecoder;
use crate::request::{Details, Template, without_echo};

impl Client {
    /// Sends one small request. The record has its outcome and counts; its times mean nothing.
    pub fn check(
        &self,
        target: &Target,
        prompt: impl Into<Prompt>,
        output_tokens: u32,
        timeout: Nanos,
    ) -> RequestRecord {
        let details = Details { id: None, model: None, output_tokens, may_end_early: false, stream: target.stream };
        let request = Template::new(&self.connector, target).fill(prompt.into(), &details);
        let (mut reply, mut record) = (ResponseDecoder::new(target.api, 1, false), RequestRecord::default());
        reply.expect_scores(target.documents);
        self.connector.exchange(&request, timeout, &mut reply);
        reply.conclude(&mut record);
        self.connector.tidy_record(&mut record);
        record
    }

    /// Waits for the reply, which the server may end before `output_tokens`.
    pub fn ask(&self, target: &Target, prompt: Prompt, output_tokens: u32, timeout: Nanos) -> EvalResponse {
        let details = Details { id: None, model: None, output_tokens, may_end_early: true, stream: target.stream };
        let request = Template::new(&self.connector, target).fill(prompt, &details);
        let mut reply = ResponseDecoder::transcribed(target.api, output_tokens);
        self.connector.exchange(&request, timeout, &mut reply);
        let mut said = reply.into_response();
        let length = said.reasoning.len() + said.answer.len();
        [&mut said.reasoning, &mut said.answer].into_iter().for_each(|text| self.connector.hide_keys(text));
        if said.reasoning.len() + said.answer.len() != length {
            // They would spell the key out.
            said.tokens.clear();
        }
        if let Some(error) = &mut said.error {
            error.message = without_echo(&self.connector.tidy(&error.message), &request);
        }
        said
    }
}
