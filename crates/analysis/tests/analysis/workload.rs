use std::num::NonZeroU32;

use tailmark_analysis::workload_differences;
use tailmark_core::{Plan, Shard};

#[test]
fn another_number_of_documents_is_another_workload() {
    let [few, many] = [4, 32].map(|count| {
        let mut plan = Plan::default();
        plan.target.documents = NonZeroU32::new(count);
        plan
    });
    assert_eq!(workload_differences(&few, &many), ["documents: 4, against 32"]);
}

#[test]
fn a_shard_sends_another_workload_than_the_whole_and_the_same_as_its_siblings() {
    let shard = |id: &str| Plan { shard: Some(Shard { id: id.parse().unwrap(), timetable: None }), ..Plan::default() };
    assert_eq!(workload_differences(&Plan::default(), &shard("1/2")), ["part of the load: all, against 1/2"]);
    assert!(workload_differences(&shard("1/3"), &shard("2/3")).is_empty());
}
