//! Whether a plan's users would stay in step.

use tailmark_core::{LoadModel, Plan, ThinkTime, Warning, WarningCode};

/// `may_grow`: the plan's number of users is only the first of several.
pub fn lockstep(plan: &Plan, may_grow: bool) -> Option<Warning> {
    let LoadModel::Closed { concurrency } = plan.shape else { return None };
    let has_company = may_grow || plan.course.is_some() || concurrency.get() > 1;
    let thinks_alike = matches!(plan.think, Some(ThinkTime::Between(min, max)) if min == max && !max.is_zero());
    let message = "users who start together and all think equally long send in waves, which real ones don't; give \
                   --think-time a range such as 30s..90s, or exponential:60s";
    (has_company && thinks_alike).then(|| Warning::new(WarningCode::Lockstep, message))
}
