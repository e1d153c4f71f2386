//! Tests of the Capacity Scheduler's entitlements, limits on apps and placement.

use super::arithmetic::AppLimits;
use super::*;
use crate::scheduler::admission::Submission;

/// A configuration with these queues below `root`. Each must be listed after its parent.
fn tree(queues: &[(&str, Capacity, Maximum)]) -> Config {
    let mut config = Config::default();
    config.add(Queue::root());
    for &(path, capacity, maximum) in queues {
        let parent = config.find(path.rsplit_once('.').unwrap().0).unwrap();
        config.queues[parent].kind = Kind::Parent(QueueOrder::Utilisation, Creation::Never);
        let shares = [(Partition::default(), PartitionShare { capacity, maximum, master_fraction: None })].into();
        config.add(Queue { shares, ..config.queues[parent].heir(parent, path.into()) });
    }
    config
}

fn equal_weights(paths: &[&str]) -> Config {
    tree(&paths.iter().map(|path| (*path, Capacity::Weight(1.0), Maximum::Unset)).collect::<Vec<_>>())
}

/// The guarantee and maximum of each queue but `root`.
fn bounds(config: &Config, total: Size) -> Vec<(Size, Size)> {
    config
        .entitlements(&Partition::default(), total)
        .iter()
        .skip(1)
        .map(|queue| (queue.guaranteed, queue.max))
        .collect()
}

/// The path of the leaf that an app is placed in, or the reason why it is rejected.
fn place(config: &mut Config, user: &str, groups: &[&str], queue: &str) -> String {
    let groups = groups.iter().copied().map(Text::from).collect();
    match config.place(&Submission { user: user.into(), groups, queue: queue.into(), ..Submission::default() }) {
        Ok(leaf) => config.queues[leaf].path.to_string(),
        Err(why) => why.to_string(),
    }
}

#[test]
fn percentages_multiply_in_single_precision() {
    let config = tree(&[
        ("root.a", Capacity::Percent(70.0), Maximum::Percent(50.0)),
        ("root.a.x", Capacity::Weight(1.0), Maximum::Percent(150.0)),
        ("root.a.y", Capacity::Weight(3.0), Maximum::Unset),
    ]);
    let expected = [
        (Size::new(71_679, 69), Size::new(51_200, 50)),
        (Size::new(17_919, 17), Size::new(76_800, 75)),
        (Size::new(53_759, 52), Size::new(51_200, 50)),
    ];
    assert_eq!(bounds(&config, Size::new(102_400, 100)), expected);
}

#[test]
fn absolute_siblings_that_ask_too_much_are_scaled_in_every_resource() {
    let config = tree(&[
        ("root.a", Capacity::Absolute(Size::new(300_000, 100)), Maximum::Unset),
        ("root.b", Capacity::Absolute(Size::new(200_000, 20)), Maximum::Absolute(Size::new(250_000, 30))),
    ]);
    let total = Size::new(327_680, 160);
    let expected = [(Size::new(196_608, 133), total), (Size::new(131_072, 26), Size::new(250_000, 30))];
    assert_eq!(bounds(&config, total), expected);
    assert_eq!(config.entitlements(&Partition::default(), Size::ZERO)[1].share, 0.0);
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
    config.queues[3].kind = Kind::Parent(QueueOrder::Utilisation, Creation::Flexible);
    config.mappings = vec![
        Mapping { applies_to: Party::User("ann".into()), queue: "%secondary_group".into() },
        Mapping { applies_to: Party::Group("staff".into()), queue: "users.%user".into() },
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
    config.queues[1].state = State::Stopped;
    assert!(place(&mut config, "u", &["ops"], "x").starts_with("queue root.a is stopped"));
}
