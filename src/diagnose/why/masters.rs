//! The limits on what the masters of a queue, and of one user in it, may hold.

use super::amount::Amount;
use super::case::{Case, setting};
use super::contender::{Admission, Contender};
use super::fixes::{Raise, ceil_to};
use super::survey::Scheduling;
use super::{Verdict, holders};
use crate::model::cause::Cause;
use crate::model::queue::{Limit, Queue};
use crate::model::units;

/// Fair's value for no limit.
const UNLIMITED: f64 = -1.0;

/// Whose masters a limit counts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Whose {
    Queue,
    User,
}

/// Whether the app's master counts against the limit. Capacity counts it before it has a place.
pub(super) fn is_counted(case: &Case, other: &Contender) -> bool {
    other.admission == Admission::Started
        || (other.admission == Admission::Admitted && case.is_under(Scheduling::Capacity))
}

fn held_now(case: &Case, whose: Whose) -> Option<Amount> {
    let queue = case.queue()?;
    if whose == Whose::User {
        return Some(case.user().and_then(|user| Amount::known(user.masters_used.as_ref())).unwrap_or_default());
    }
    let counted = case.survey.contenders_in(&queue.path).iter().filter(|other| is_counted(case, other));
    Some(
        Amount::known(queue.masters_used.as_ref())
            .unwrap_or_else(|| counted.map(|other| other.master_size(case.survey)).sum()),
    )
}

/// What the masters would hold with this one, and with those that wait before it.
fn needed(case: &Case, whose: Whose) -> Option<Amount> {
    let is_theirs = |other: &&Contender| {
        other.app.queue == case.app.queue && (whose == Whose::Queue || other.app.user == case.app.user)
    };
    let killed = case.changes.killed.iter().copied().filter(is_theirs).filter(|other| is_counted(case, other));
    let freed = killed.map(|other| other.master_size(case.survey)).sum();
    let earlier =
        case.earlier().filter(is_theirs).filter(|other| !is_counted(case, other)).map(|other| other.need).sum();
    Some(held_now(case, whose)? - freed + earlier + case.waiter.need)
}

/// Capacity takes the share of what the queue could have at this moment, and in a named partition of its guarantee.
fn within_reach(case: &Case, queue: &Queue) -> Option<Amount> {
    let guaranteed = case.guaranteed(queue)?;
    let own = case.used(queue).filter(|_| queue.partition.is_default());
    let headrooms =
        case.lineage.iter().enumerate().filter_map(|(level, each)| Some(case.max_at(level)? - case.used(each)?));
    let reach = own.zip(headrooms.reduce(Amount::min)).map(|(own, headroom)| own + headroom);
    let whole_steps = |reach: Amount| reach.each(case.survey.step, |amount, step| (amount / step).floor() * step);
    Some(reach.map(whole_steps).filter(|reach| !case.survey.exceeds(guaranteed, *reach)).unwrap_or(guaranteed))
}

/// What one user's limit is the masters' share of.
fn user_base(case: &Case, queue: &Queue) -> Option<Amount> {
    let guaranteed = case.guaranteed(queue)?;
    let Some(factor) = Some(case.value(queue, Limit::UserFactor)?).filter(|factor| *factor > 0.0) else {
        return Some(guaranteed);
    };
    let part = (case.value(queue, Limit::UserMinimum)? / 100.0).max(1.0 / queue.users.len().max(1) as f64);
    Some(guaranteed * ((part * case.user().and_then(|user| user.weight).unwrap_or(1.0)).min(1.0) * factor))
}

fn reported_limit(case: &Case, whose: Whose) -> Option<Amount> {
    let queue = case.queue()?;
    match whose {
        // Fair reports 0 until it has had to check, and where there is no limit.
        Whose::Queue if case.is_under(Scheduling::Fair) => {
            Amount::known(queue.masters_limit.as_ref()).filter(|limit| limit.mb > 0.0)
        }
        Whose::Queue => Amount::known(queue.masters_limit.as_ref()),
        Whose::User => Amount::known(case.user().or(queue.users.first())?.masters_limit.as_ref()),
    }
}

/// Capacity works its limits out afresh before it lets an app in, and they may then be lower than it reports.
fn limit(case: &Case, whose: Whose) -> Option<Amount> {
    let queue = case.queue()?;
    let base = if whose == Whose::Queue { within_reach(case, queue) } else { user_base(case, queue) };
    let share = setting(queue, Limit::MastersShare).filter(|_| case.is_under(Scheduling::Capacity));
    let afresh = base.zip(share).map(|(base, share)| (base * share).rounded_up(case.survey.step));
    let has_grown = case.has_more_nodes() || (whose == Whose::User && case.raised(queue, Limit::UserFactor).is_some());
    let reported = reported_limit(case, whose).filter(|_| afresh.is_none() || !has_grown);
    reported.into_iter().chain(afresh).reduce(Amount::min)
}

/// The cores that are free when the app's turn comes. Where Fair shares out only memory, masters get a share of these.
fn free_cores(case: &Case) -> Option<f64> {
    let taken = case.used(case.lineage.last()?)? + case.ahead_by_level().last()?.total;
    Some((case.whole() - taken).min(case.max_at(0)?).cores.max(0.0))
}

/// Fair reports its limit as it was when it last offered a node to a master.
fn limit_under_fair(case: &Case, queue: &Queue) -> Option<Amount> {
    let reported = reported_limit(case, Whose::Queue)?;
    let share =
        setting(queue, Limit::MastersShare).filter(|_| queue.share.as_ref().is_some_and(|share| share.vcores == 0));
    let cores = share.zip(free_cores(case)).map(|(share, free)| (share * free - 0.01).ceil());
    Some(Amount { cores: cores.unwrap_or(reported.cores), ..reported })
}

pub(super) fn is_exceeded(case: &Case, whose: Whose) -> bool {
    needed(case, whose).zip(limit(case, whose)).is_some_and(|(needed, limit)| case.survey.exceeds(needed, limit))
}

/// Fair 2.7 reports neither its limit nor an app's being held by it. That is all that is left when nothing else applies.
fn is_unreported(case: &Case) -> bool {
    case.is_under(Scheduling::Fair)
        && case.waiter.admission == Admission::Admitted
        && case.queue().is_some_and(|queue| queue.masters_limit.is_none())
}

pub(super) fn is_in_the_way(case: &Case) -> bool {
    let Some(queue) = case.queue().filter(|_| case.is_unstarted() && case.room().is_some()) else { return false };
    if case.raised(queue, Limit::MastersShare).is_some() || is_counted(case, case.waiter) {
        return false;
    }
    let alone = needed(case, Whose::Queue).is_some_and(|needed| needed.mb <= case.waiter.need.mb);
    let others = case.survey.contenders_in(&queue.path).iter().filter(|other| is_counted(case, other));
    let is_emptied = others.clone().next().is_some() && others.clone().all(|other| case.is_killed(other.app));
    let is_first = is_emptied && case.earlier().next().is_none();
    if case.presumes_masters && is_unreported(case) {
        // The queue's share may have shrunk since its masters were let in, so no kill is known to be enough.
        return true;
    }
    let is_untouched = !case.has_more_nodes()
        && case.raised(queue, Limit::UserFactor).is_none()
        && !case.changes.killed.iter().any(|killed| killed.app.queue == queue.path);
    match case.survey.scheduling {
        // Capacity looks again only when something changes in the queue.
        Scheduling::Capacity if is_untouched && case.waiter.admission == Admission::Inactive => true,
        // The first master of a queue may be of any size.
        Scheduling::Capacity if alone || is_first => false,
        Scheduling::Capacity => is_exceeded(case, Whose::Queue) || is_exceeded(case, Whose::User),
        Scheduling::Fair if reported_limit(case, Whose::Queue).is_none() => {
            case.waiter.admission == Admission::Inactive
        }
        Scheduling::Fair => {
            let figures = needed(case, Whose::Queue).zip(limit_under_fair(case, queue));
            figures.is_some_and(|(needed, limit)| case.survey.exceeds(needed, limit))
        }
        Scheduling::Fifo => false,
    }
}

pub(super) fn raise(case: &mut Case) -> Option<()> {
    if case.is_under(Scheduling::Fair) { raise_under_fair(case) } else { raise_under_capacity(case) }
}

/// The share is taken of the guarantee where that will do. The queue has that at least, so the advice is steady.
fn raise_under_fair(case: &mut Case) -> Option<()> {
    let queue = case.queue()?;
    let needed = needed(case, Whose::Queue)?;
    // The masters that wait before this one are let in too, and take cores of their own.
    let held_earlier: Amount = case.earlier().filter(|other| other.is_held()).map(|other| other.need).sum();
    let free_cores = (free_cores(case)? - held_earlier.cores).max(0.0);
    let counts_cores = queue.masters_limit.is_some()
        || queue.order.as_ref().is_some_and(|order| order.raw().eq_ignore_ascii_case("drf"));
    let share_of = |base: Amount| {
        let cores = if base.cores > 0.0 { base.cores } else { free_cores };
        ceil_to((needed.mb / base.mb).max(if counts_cores { needed.cores / cores } else { 0.0 }) + 0.001, 100.0)
    };
    let old = setting(queue, Limit::MastersShare).unwrap_or(0.0);
    let bases = [Amount::known(queue.guaranteed.as_ref()), Amount::known(queue.share.as_ref())];
    let share = bases.into_iter().flatten().map(share_of).find(|share| *share <= 1.0 && *share > old);
    case.raise(Raise::to_number(queue, Limit::MastersShare, share.unwrap_or(UNLIMITED)));
    Some(())
}

/// With one key where that will do, and with a share of the guarantee, which is steady, before one of what is in reach.
fn raise_under_capacity(case: &mut Case) -> Option<()> {
    let queue = case.queue()?;
    let old = setting(queue, Limit::MastersShare);
    let exact = [needed(case, Whose::Queue)?, needed(case, Whose::User)?];
    // Each limit is rounded up to a whole step.
    let is_step_known = case.survey.snapshot.cluster.get().is_some_and(|cluster| cluster.step_mb.is_some());
    let least = exact.map(|needed| needed - case.survey.step * if is_step_known { 0.75 } else { 0.0 });
    let user_base = user_base(case, queue);
    let for_user = |needed| user_base.map_or(0.0, |base| case.survey.ratio(needed, base));
    let factor = case.value(queue, Limit::UserFactor).filter(|factor| *factor > 0.0);
    let factor_at =
        |share: f64| Some(ceil_to(factor? * for_user(exact[1]) / share, 10.0)).filter(|new| new.is_finite());

    let is_users_alone = !is_exceeded(case, Whose::Queue) && is_exceeded(case, Whose::User);
    if let Some(new) = old.filter(|_| is_users_alone).and_then(factor_at).filter(|new| Some(*new) > factor) {
        case.raise(Raise::to_number(queue, Limit::UserFactor, new));
        return Some(());
    }
    let guaranteed = case.guaranteed(queue)?;
    let reach = within_reach(case, queue)?;
    let tries = [(exact, guaranteed), (least, guaranteed), (least, reach)];
    let above_old = |share: f64| ceil_to(share.max(old.map_or(0.0, |old| old + 0.005)), 100.0);
    let for_queue = tries.map(|([needed, _], base)| above_old(case.survey.ratio(needed, base)));
    let for_both =
        tries.map(|([needed, of_user], base)| above_old(case.survey.ratio(needed, base).max(for_user(of_user))));
    let sane = |shares: [f64; 3]| shares.into_iter().find(|share| *share <= 1.0);
    let (share, new_factor) = match (sane(for_both), factor) {
        (Some(share), _) => (share, None),
        (None, Some(old_factor)) => {
            let share = sane(for_queue).unwrap_or(for_queue[2]);
            (share, Some(factor_at(share)?).filter(|new| *new > old_factor))
        }
        // With no factor, a user's limit is a share of the guarantee alone, and only a share above 1 goes beyond that.
        (None, None) => (for_both[2], None),
    };
    new_factor.into_iter().for_each(|new| case.raise(Raise::to_number(queue, Limit::UserFactor, new)));
    case.raise(Raise::to_number(queue, Limit::MastersShare, share));
    share.is_finite().then_some(())
}

/// Which limit the scheduler names, or failing that which its figures show.
fn held_by(case: &Case) -> Option<Whose> {
    let is_over = |whose| {
        let figures = held_now(case, whose).zip(reported_limit(case, whose));
        figures.map(|(held, limit)| case.survey.exceeds(held + case.waiter.need, limit))
    };
    match (case.waiter.admission, case.app.held_by) {
        (Admission::Inactive, _) if case.is_under(Scheduling::Fair) && is_over(Whose::Queue) == Some(false) => None,
        (Admission::Inactive, Some(Cause::UserAmLimit)) => Some(Whose::User),
        (Admission::Inactive, None) if is_over(Whose::Queue) != Some(true) && is_over(Whose::User) == Some(true) => {
            Some(Whose::User)
        }
        (Admission::Inactive, _) => Some(Whose::Queue),
        _ => None,
    }
}

pub(super) fn masters_limit(case: &Case) -> Option<Verdict> {
    let whose = held_by(case)?;
    let path = &case.queue()?.path;
    let held = held_now(case, whose)?;
    let allowed = reported_limit(case, whose).unwrap_or_default();
    let lacks_cores = case.survey.counts_cores && held.cores + case.waiter.need.cores > allowed.cores;
    let show = |of: Amount| if lacks_cores { case.show(of) } else { units::memory(of.mb as i64) };
    let figures = format!("hold {} of the {} allowed", show(held), show(allowed));
    let need = show(case.waiter.need);
    Some(match whose {
        Whose::Queue => Verdict::new(
            Cause::QueueAmLimit,
            format!("Masters in {path} {figures}, and this one needs {need}. {}", holders::most_apps(case, path)),
        ),
        Whose::User => Verdict::new(
            Cause::UserAmLimit,
            format!("The masters of {} in {path} {figures} to one user, and this one needs {need}.", case.app.user),
        ),
    })
}

pub(super) fn presumed_limit(case: &Case) -> Option<Verdict> {
    let queue = case.queue().filter(|_| is_unreported(case))?;
    let runs_others =
        case.survey.all_contenders().any(|other| other.app.user == case.app.user && !case.is_waiter(other));
    let doubt = if runs_others {
        format!(" Or {} may be limited in the number of running apps.", case.app.user)
    } else {
        String::new()
    };
    let detail = format!(
        "Masters in {} hold about {} of its share of {}, and this one needs {}. This release does not report their limit, \
         but nothing else that can be read is in the way.{doubt} {}",
        queue.path,
        units::memory(held_now(case, Whose::Queue)?.mb as i64),
        units::memory(queue.share.as_ref()?.memory_mb),
        units::memory(case.need.memory_mb),
        holders::most_apps(case, &queue.path)
    );
    Some(Verdict::new(Cause::QueueAmLimit, detail))
}
