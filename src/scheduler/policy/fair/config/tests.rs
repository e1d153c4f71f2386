//! Tests of the Fair Scheduler's shares and placement rules.

use super::*;
use crate::scheduler::admission::Submission;

/// An active queue of weight 1, with no minimum or maximum.
const UNBOUNDED: ShareInput = ShareInput { weight: 1.0, min: 0, max: i64::MAX, is_active: true };

/// A configuration with these queues and weights below `root`. Each must be listed after its parent.
fn tree(queues: &[(&str, f32)]) -> FairConfig {
    let mut config = FairConfig::default();
    config.add(config.root());
    for &(path, weight) in queues {
        let parent = config.find(path.rsplit_once('.').unwrap().0).unwrap();
        config.queues[parent].kind = QueueKind::Parent;
        config.add(FairQueueConfig { weight, ..config.child_of(parent, path.into()) });
    }
    config
}

/// The path of the leaf that an app is placed in, or the reason why it is rejected.
fn place(config: &mut FairConfig, user: &str, groups: &[&str], queue: &str) -> String {
    let groups = groups.iter().copied().map(Text::from).collect();
    match config.place(&Submission { user: user.into(), groups, queue: queue.into(), ..Submission::default() }) {
        Ok(leaf) => config.queues[leaf].path.to_string(),
        Err(why) => why.to_string(),
    }
}

#[test]
fn a_total_is_divided_by_weight_between_minimums_and_maximums() {
    assert_eq!(divide(40, &[100, 50, 11, 3].map(|max| ShareInput { max, ..UNBOUNDED })), [13, 13, 11, 3]);
    assert_eq!(divide(40, &[20, 18, 0, 2].map(|min| ShareInput { min, ..UNBOUNDED })), [20, 18, 0, 2]);
    assert_eq!(divide(45, &[2.0, 1.0, 1.0, 0.5].map(|weight| ShareInput { weight, ..UNBOUNDED })), [20, 10, 10, 5]);
    let capped =
        [(2.0, 10), (1.0, 11), (1.0, 30), (0.5, 20)].map(|(weight, max)| ShareInput { weight, max, ..UNBOUNDED });
    assert_eq!(divide(45, &capped), [10, 11, 16, 8]);
    assert_eq!(
        divide(40, &[ShareInput { weight: 0.0, min: 4, ..UNBOUNDED }, ShareInput { max: 0, ..UNBOUNDED }, UNBOUNDED]),
        [4, 0, 36]
    );
}

#[test]
fn idle_queues_count_for_the_steady_share_only() {
    let leaves = ["root.a.1", "root.a.2", "root.a.3", "root.a.4", "root.b.1", "root.b.2"].map(|path| (path, 1.0));
    let config = tree(&[&[("root.default", 1.0), ("root.a", 8.0), ("root.b", 1.0)], &leaves[..]].concat());
    let memory = |active: &[usize]| -> Vec<i64> {
        let shares = config.shares(ResourceSize::new(16_384, 16), |queue| active.is_empty() || active.contains(&queue));
        [1, 4, 5, 7, 8].iter().map(|&queue| shares[queue].memory_mb).collect()
    };
    assert_eq!(memory(&[]), [1638, 3277, 3277, 3277, 819]);
    assert_eq!(memory(&[2, 4]), [0, 16_384, 0, 0, 0]);
    assert_eq!(memory(&[2, 4, 5, 6]), [0, 5462, 5462, 0, 0]);
}

#[test]
fn only_drf_divides_cores() {
    let mut config = tree(&[("root.a", 1.0), ("root.b", 1.0)]);
    config.queues[1].max = MaxResources::OfCluster { memory: 1.0, vcores: 0.25, extras: 1.0 };
    assert_eq!(config.shares(ResourceSize::new(8192, 8), |_| true)[2], ResourceSize::new(4096, 0));
    config.queues[0].order = FairOrder::Drf;
    assert_eq!(config.shares(ResourceSize::new(8192, 8), |_| true)[2], ResourceSize::new(4096, 6));
}

#[test]
fn the_standard_rules_make_the_queue_asked_for_or_the_users_own() {
    let mut config = tree(&[("root.a", 1.0), ("root.a.x", 1.0)]);
    config.queues[1].child_max = Some(MaxResources::Fixed(ResourceSize::new(1024, 1)));
    assert_eq!(place(&mut config, "b.c", &[], "default"), "root.b_dot_c");
    assert_eq!(place(&mut config, "u", &[], "a.new.leaf"), "root.a.new.leaf");
    assert_eq!(config.queues[4].max_in(ResourceSize::ZERO), ResourceSize::new(1024, 1));
    assert!(place(&mut config, "u", &[], "a").contains("is a parent"));
    assert!(place(&mut config, "u", &[], "a.x.y").contains("under leaf root.a.x"));
    assert!(place(&mut config, "u", &[], "a.").contains("empty name"));
    assert_eq!(config.queues.len(), 6);
}

#[test]
fn a_rule_that_may_not_create_is_skipped_and_a_nested_one_needs_a_parent() {
    let mut config = tree(&[("root.ops", 1.0), ("root.dev", 1.0), ("root.dev.x", 1.0)]);
    let rule = |target, creates| FairPlacementRule { target, creates, parent: None };
    config.rules = vec![
        rule(FairPlacementTarget::Specified, false),
        FairPlacementRule {
            parent: Some(rule(FairPlacementTarget::ExistingGroup, false).into()),
            ..rule(FairPlacementTarget::User, true)
        },
        rule(FairPlacementTarget::Reject, true),
    ];
    assert_eq!(place(&mut config, "u", &["none", "dev"], "missing"), "root.dev.u");
    assert!(place(&mut config, "v", &["ops"], "dev.u").contains("reject"), "a dynamic queue is not a declared one");
    config.queues[0].submitters = Acl::NOBODY;
    config.queues[0].administrators = Acl::NOBODY;
    assert!(place(&mut config, "u", &[], "ops").contains("may not submit"));
}
