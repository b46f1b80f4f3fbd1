//! The groups of a run's requests that get results of their own.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tailmark_core::Plan;
use tailmark_util::text::grouped;

/// Later turns are counted with the last of these.
const MAX_TURNS: usize = 16;
const MAX_CONTEXTS: usize = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupBy {
    Class,
    Turn,
    /// The length of a session's prompts.
    Context,
    /// A hit found at least half of what it could reuse. A new context has under half to reuse.
    Cache,
    Model,
    Replica,
    /// A step, or a stretch of a ramp.
    Step,
}

impl GroupBy {
    pub const ALL: [Self; 7] =
        [Self::Class, Self::Turn, Self::Context, Self::Cache, Self::Model, Self::Replica, Self::Step];

    /// The longest prompt in each group by context but the last. They are powers of two.
    pub(crate) fn context_limits(plan: &Plan) -> Vec<u32> {
        let spanned = plan.prompt_tokens.min()..plan.max_tokens().0;
        let limits: Vec<_> = (0..u32::BITS).map(|power| 1 << power).filter(|it| spanned.contains(it)).collect();
        limits[limits.len().saturating_sub(MAX_CONTEXTS - 1)..].into()
    }

    /// The names of its groups. None where the plan does not divide its requests this way.
    pub fn groups(self, plan: &Plan) -> Vec<String> {
        let turns = plan.max_turns() as usize;
        let turn = |turn| if turn == MAX_TURNS && turns > turn { format!("{turn} on") } else { format!("{turn}") };
        match self {
            Self::Class => {
                let classes = plan.mix.iter().flat_map(|mix| mix.classes());
                classes.map(|class| format!("{}/{}", class.prompt_tokens, class.output_tokens)).collect()
            }
            Self::Turn => (1..=turns.min(MAX_TURNS)).filter(|_| turns > 1).map(turn).collect(),
            Self::Context => {
                let limits = if turns > 1 { Self::context_limits(plan) } else { Vec::new() };
                let name = |words: &str, limit: &u32| format!("{words} {}", grouped((*limit).into()));
                limits.iter().map(|it| name("up to", it)).chain(limits.last().map(|it| name("over", it))).collect()
            }
            Self::Cache => ["hit", "miss", "new context"].into_iter().filter(|_| turns > 1).map(Into::into).collect(),
            Self::Model => plan.target.models.iter().map(|model| model.name.clone()).collect(),
            Self::Replica => plan.target.replicas.clone(),
            Self::Step => plan.course.iter().flat_map(|course| course.parts(plan.shape.rate().is_none())).collect(),
        }
    }
}

/// A `T` for each group, in the order of [`GroupBy::groups`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Breakdown<T: Default> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    classes: Vec<T>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    turns: Vec<T>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    contexts: Vec<T>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    cache_use: Vec<T>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    models: Vec<T>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    replicas: Vec<T>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    steps: Vec<T>,
}

impl<T: Default> Breakdown<T> {
    /// `of` is given a grouping and its number of groups, which is never 0.
    pub fn new(plan: &Plan, mut of: impl FnMut(GroupBy, usize) -> Vec<T>) -> Self {
        let [classes, turns, contexts, cache_use, models, replicas, steps] =
            GroupBy::ALL.map(|grouping| match grouping.groups(plan).len() {
                0 => Vec::new(),
                groups => of(grouping, groups),
            });
        Self { classes, turns, contexts, cache_use, models, replicas, steps }
    }

    pub fn by(&self, grouping: GroupBy) -> &[T] {
        match grouping {
            GroupBy::Class => &self.classes,
            GroupBy::Turn => &self.turns,
            GroupBy::Context => &self.contexts,
            GroupBy::Cache => &self.cache_use,
            GroupBy::Model => &self.models,
            GroupBy::Replica => &self.replicas,
            GroupBy::Step => &self.steps,
        }
    }
}
