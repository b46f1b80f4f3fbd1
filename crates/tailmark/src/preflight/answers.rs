//! The checks before requests whose replies matter for what they say. No prompt is changed, and no reply forced on.

use serde_json::{Map, Value};
use tailmark_core::{Budget, Environment, Nanos, Plan, Target, Warning, WarningCode};
use tailmark_http::Client;
use tailmark_workload::PromptGenerator;

use super::check::{Checks, FailedCheck, is_refusal};
use super::model;
use super::request_fields::Dialect;
use crate::error::Error;
use crate::event::Cancel;

/// They serve timing, and would change what is said.
const FORCING: [&str; 2] = ["ignore_eos", "skip_special_tokens"];

/// Fields that are sent unless the server refuses them.
pub struct OptionalFields {
    pub fields: Vec<(&'static str, Value)>,
    /// What is lost without them.
    pub loss: &'static str,
}

/// Sees that the server answers. The environment is without the client's machine.
pub fn check_respondent(
    client: &mut Client,
    mut plan: Plan,
    own_fields: &Map<String, Value>,
    mut optional: Vec<OptionalFields>,
    wait: Nanos,
    budget: &mut Budget,
    cancel: &Cancel,
) -> Result<(Target, Environment, Vec<Warning>), Error> {
    let found = model::find(client, &plan.target.model, false, wait, cancel)?;
    let server = client.identify(&found.model).clone();
    plan.target.model = found.model.id;
    optional.retain(|group| group.fields.iter().all(|(name, _)| !own_fields.contains_key(*name)));
    let mut warnings: Vec<_> = found.warning.into_iter().collect();
    loop {
        let (mut tried, mut of_check) = (plan.clone(), Vec::new());
        let dialect = Dialect::new(&server, client.endpoint(), own_fields, &mut tried);
        let mut target = tried.target;
        target.body.retain(|name, _| !FORCING.contains(&name.as_str()) || own_fields.contains_key(name));
        let fields = optional.iter().flat_map(|it| &it.fields);
        target.body.extend(fields.map(|(name, value)| (name.to_string(), value.clone())));
        let writer = PromptGenerator::new(None, target.api);
        let mut checks = Checks::new(client, dialect, budget, 0, found.timeout.min(plan.timeout), u32::MAX, cancel);
        let (error, failure) = match checks.first(&mut target, &writer, &mut of_check) {
            Ok(_) => {
                checks.learn_excess(&target, &writer, plan.output_tokens.max());
                warnings.extend(of_check);
                let environment = Environment { server, proxy: client.proxy(), ..Environment::default() };
                return Ok((target, environment, warnings));
            }
            Err(FailedCheck { error, failure: Some(failure) }) => (error, failure),
            Err(FailedCheck { error, failure: None }) => return Err(error),
        };
        let is_named = |group: &OptionalFields| group.fields.iter().any(|(name, _)| failure.message.contains(name));
        // A server that does not say what it refuses may refuse any of them.
        let culprit =
            optional.iter().position(is_named).or(optional.len().checked_sub(1).filter(|_| is_refusal(&failure)));
        let Some(OptionalFields { fields, loss }) = culprit.map(|at| optional.remove(at)) else {
            return Err(error);
        };
        let message = format!("the server refused the field {}; it is left out, so {loss}", fields[0].0);
        warnings.push(Warning::new(WarningCode::FieldRefused, message));
    }
}
