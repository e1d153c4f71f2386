//! Tests of the Capacity Scheduler's entitlements, limits on apps and placement.

use super::entitlements::AppLimits;
use super::*;
use crate::scheduler::admission::Submission;

/// A configuration with these queues below `root`. Each must be listed after its parent.
fn tree(queues: &[(&str, ConfiguredCapacity, ConfiguredMaximum)]) -> CapacityConfig {
    let mut config = CapacityConfig::default();
    config.add(CapacityQueueConfig::root());
    for &(path, capacity, maximum) in queues {
        let parent = config.find(path.rsplit_once('.').unwrap().0).unwrap();
        config.queues[parent].kind = CapacityQueueKind::Parent(QueueOrder::Utilisation, AutoCreation::Never);
        let shares = [(Partition::default(), PartitionShare { capacity, maximum, master_fraction: None })].into();
        config.add(CapacityQueueConfig { shares, ..config.queues[parent].new_child(parent, path.into()) });
    }
    config
}

fn equal_weights(paths: &[&str]) -> CapacityConfig {
    tree(
        &paths
            .iter()
            .map(|path| (*path, ConfiguredCapacity::Weight(1.0), ConfiguredMaximum::Unset))
            .collect::<Vec<_>>(),
    )
}

/// The guarantee and maximum of each queue but `root`.
fn bounds(config: &CapacityConfig, total: ResourceSize) -> Vec<(ResourceSize, ResourceSize)> {
    config
        .entitlements(&Partition::default(), total)
        .iter()
        .skip(1)
        .map(|queue| (queue.guaranteed, queue.max))
        .collect()
}

/// The path of the leaf that an app is placed in, or the reason why it is rejected.
fn place(config: &mut CapacityConfig, user: &str, groups: &[&str], queue: &str) -> String {
    let groups = groups.iter().copied().map(Text::from).collect();
    match config.place(&Submission { user: user.into(), groups, queue: queue.into(), ..Submission::default() }) {
        Ok(leaf) => config.queues[leaf].path.to_string(),
        Err(why) => why.to_string(),
    }
}

#[test]
fn percentages_multiply_in_single_precision() {
    let config = tree(&[
        ("root.a", ConfiguredCapacity::Percent(70.0), ConfiguredMaximum::Percent(50.0)),
        ("root.a.x", ConfiguredCapacity::Weight(1.0), ConfiguredMaximum::Percent(150.0)),
        ("root.a.y", ConfiguredCapacity::Weight(3.0), ConfiguredMaximum::Unset),
    ]);
    let expected = [
        (ResourceSize::new(71_679, 69), ResourceSize::new(51_200, 50)),
        (ResourceSize::new(17_919, 17), ResourceSize::new(76_800, 75)),
        (ResourceSize::new(53_759, 52), ResourceSize::new(51_200, 50)),
    ];
    assert_eq!(bounds(&config, ResourceSize::new(102_400, 100)), expected);
}

#[test]
fn absolute_siblings_that_ask_too_much_are_scaled_in_every_resource() {
    let config = tree(&[
        ("root.a", ConfiguredCapacity::Absolute(ResourceSize::new(300_000, 100)), ConfiguredMaximum::Unset),
        (
            "root.b",
            ConfiguredCapacity::Absolute(ResourceSize::new(200_000, 20)),
            ConfiguredMaximum::Absolute(ResourceSize::new(250_000, 30)),
        ),
    ]);
    let total = ResourceSize::new(327_680, 160);
    let expected =
        [(ResourceSize::new(196_608, 133), total), (ResourceSize::new(131_072, 26), ResourceSize::new(250_000, 30))];
    assert_eq!(bounds(&config, total), expected);
    assert_eq!(config.entitlements(&Partition::default(), ResourceSize::ZERO)[1].share, 0.0);
}

#[test]
fn limits_on_apps_follow_the_share_unless_they_are_set() {
    let mut config = equal_weights(&["root.a"]);
    config.queues[1].min_user_percent = 25.0;
    assert_eq!(config.app_limits(1, 0.085), AppLimits { queue: 850, user: 212 });
    assert_eq!(config.app_limits(1, 0.0), AppLimits { queue: 0, user: 0 });
    config.max_apps_per_queue = Some(40);
    assert_eq!(config.app_limits(1, 0.0), AppLimits { queue: 40, user: 10 });
    config.queues[1].max_apps = Some(7);
    config.queues[1].user_limit_factor = None;
    assert_eq!(config.app_limits(1, 0.5), AppLimits { queue: 7, user: 7 });
}

#[test]
fn a_short_name_works_only_for_one_leaf() {
    let mut config = equal_weights(&["root.a", "root.a.x", "root.a.y", "root.b", "root.b.x"]);
    assert_eq!(place(&mut config, "u", &[], "y"), "root.a.y");
    assert_eq!(place(&mut config, "u", &[], "root.b.x"), "root.b.x");
    assert!(place(&mut config, "u", &[], "x").contains("several"));
    assert!(place(&mut config, "u", &[], "a").contains("is a parent"));
    assert!(place(&mut config, "u", &[], "root.a.z").contains("does not exist"));
}

#[test]
fn the_first_mapping_decides_and_falls_back_to_the_default_queue() {
    let mut config = equal_weights(&["root.default", "root.ops", "root.users"]);
    config.queues[3].kind = CapacityQueueKind::Parent(QueueOrder::Utilisation, AutoCreation::Flexible);
    config.mappings = vec![
        QueueMapping::legacy(MappingSubject::User("ann".into()), "%secondary_group"),
        QueueMapping::legacy(MappingSubject::Group("staff".into()), "users.%user"),
    ];
    assert_eq!(place(&mut config, "ann", &["staff", "x", "ops"], "default"), "root.ops");
    assert_eq!(place(&mut config, "ann", &["staff"], "default"), "root.default");
    assert_eq!(place(&mut config, "b.c", &["x", "staff"], "default"), "root.users.b_dot_c");
    assert_eq!(place(&mut config, "b.c", &["staff"], "ops"), "root.ops");
    config.mappings_override = true;
    assert_eq!(place(&mut config, "b.c", &["staff"], "ops"), "root.users.b_dot_c");
    assert_eq!(place(&mut config, "d", &[], "root.users.team.d"), "root.users.team.d");
    assert_eq!(config.queues.len(), 7);
}

#[test]
fn an_ancestor_can_stop_a_leaf_or_grant_it() {
    let mut config = equal_weights(&["root.a", "root.a.x"]);
    config.queues[0].submitters = Acl::NOBODY;
    config.queues[0].administrators = Acl::NOBODY;
    config.queues[1].administrators = Acl::Only { users: vec![], groups: vec!["ops".into()] };
    assert_eq!(place(&mut config, "u", &[], "x"), "root.a.x");
    config.enforces_acls = true;
    assert!(place(&mut config, "u", &[], "x").contains("may not submit"));
    assert_eq!(place(&mut config, "u", &["ops"], "x"), "root.a.x");
    config.queues[1].state = ConfiguredQueueState::Stopped;
    assert!(place(&mut config, "u", &["ops"], "x").starts_with("queue root.a is stopped"));
}
