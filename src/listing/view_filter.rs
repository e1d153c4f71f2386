//! Parses the filter of a view. An app can be given by its id, by a related id such as a job id, or by its URL.

use super::filter::{Filter, FilterError};
use super::topics::TopicKind;
use crate::model::app::app_id_in;

/// Parses `text` as a filter on the columns of `view`. Returns `None` if `text` is blank.
pub fn parse(text: &str, view: TopicKind) -> Result<Option<Filter>, FilterError> {
    let columns = view.columns();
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
    use crate::model::app::App;
    use crate::model::task::Task;
    use crate::model::time::Time;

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
