//! Parses the filter of a view. An app can be given by its id, by a related id such as a job id, or by its URL.

use super::filter::{Filter, FilterError};
use super::topics::TopicKind;
use crate::model::app::app_id_in;

/// Parses `text` as a filter on the columns of `view`. Returns `None` if `text` is blank.
pub fn parse(text: &str, view: TopicKind) -> Result<Option<Filter>, FilterError> {
    let columns = view.filter_columns();
    let name = if view == TopicKind::Apps { "id" } else { "app" };
    // An id on its own is made an exact match, so that the app can be looked up if the list no longer has it.
    let is_id = view == TopicKind::Apps && app_id_in(text).is_some_and(|id| id.raw() == text.trim());
    let mut filter = Filter::parse(&if is_id { format!("id={}", text.trim()) } else { text.to_owned() }, &columns)?;
    if let Some((filter, app)) = filter.as_mut().zip(columns.iter().position(|column| column.name == name)) {
        filter.replace_values(app, &|written| Some(app_id_in(written)?.raw().to_owned()));
    }
    Ok(filter)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::listing::column::Row;
    use crate::model::app::App;
    use crate::model::node::Node;
    use crate::model::task::Task;
    use crate::model::time::Time;

    #[test]
    fn a_partition_is_what_the_clusters_own_people_call_one() {
        let verdict = |text, view, row: &dyn Row| parse(text, view).unwrap().unwrap().verdict(row, Time(0));
        let job = App { queue: "batch,gpu".into(), batch: Some(Box::default()), ..App::default() };
        let app = App { queue: "root.gpu".into(), ..App::default() };
        let on_slurm = Node { queues: vec!["low".into(), "gpu".into()], ..Node::default() };
        let on_yarn = Node { partition: "gpu".into(), ..Node::default() };
        for (text, matches) in [("partition=gpu", true), ("partition!=gpu", false), ("part=debug", false)] {
            assert_eq!(verdict(text, TopicKind::Apps, &job), Some(matches), "{text}");
            assert_eq!(verdict(text, TopicKind::Apps, &app), None, "{text}");
            assert_eq!(verdict(text, TopicKind::Nodes, &on_slurm), Some(matches), "{text}");
            assert_eq!(verdict(text, TopicKind::Nodes, &on_yarn), Some(matches), "{text}");
        }
        assert_eq!(verdict("queue!=gpu", TopicKind::Apps, &job), Some(false));
    }

    #[test]
    fn a_job_id_or_an_address_stands_for_its_app() {
        let app = App { id: "application_17_0010".into(), ..App::default() };
        let task = Task { app: app.id.clone(), ..Task::default() };
        for (text, matches) in [
            ("app=JOB_17_0010", true),
            ("app=http://rm:8088/proxy/application_17_0010/", true),
            ("app=job_17_0011 or app=job_17_10", true),
            ("app!=job_17_0010", false),
            ("app=job_17_0011", false),
        ] {
            let filter = |view| parse(text, view).unwrap().unwrap();
            assert_eq!(filter(TopicKind::Apps).matches(&app, Time(0)), matches, "{text}");
            assert_eq!(filter(TopicKind::Tasks).matches(&task, Time(0)), matches, "{text}");
        }
    }
}
