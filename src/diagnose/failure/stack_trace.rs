//! Finds the error that ended a Java or Python process, in its log or in its diagnostics.

use super::lazy_regex::TextPattern;

/// A Java class at a place where only an exception can stand, whatever the class is called.
static AFTER_INTRODUCTION: TextPattern = TextPattern::new(
    r#"(?:^Caused by: |^: |^Error: |threw exception: |Exception in thread "[^"]*" |running child : )((?:[A-Za-z_][A-Za-z0-9_$]*\.)*[A-Z][A-Za-z0-9_$]*[a-z][A-Za-z0-9_$]*(?:: .*|:?$))"#,
);
/// The exception of a Spark task, which follows the driver's own exception on the same line.
static AFTER_EXECUTOR: TextPattern =
    TextPattern::new(r"executor [0-9a-z]+\): ((?:[A-Za-z_][A-Za-z0-9_$]*\.)*[A-Z][A-Za-z0-9_$]*(?:: .*|:?$))");
/// A Java class whose name shows that it is an exception.
static NAMED_AS_EXCEPTION: TextPattern =
    TextPattern::new(r"(?:^|[:#] )((?:[A-Za-z_][A-Za-z0-9_$]*\.)+[A-Za-z0-9_$]*(?:Exception|Error)(?:: .*|:?$))");
static PYTHON_EXCEPTION: TextPattern = TextPattern::new(r"^([A-Za-z_][A-Za-z0-9_.<>]*(?:: .*|:?$))");
/// The time at the start of an entry in a log: `26/03/01 03:12:05` or `2026-03-01T03:12:05`.
static ENTRY_TIME: TextPattern = TextPattern::new(r"^[0-9]{2,4}[-/][0-9]{2}[-/][0-9]{2}[ T][0-9]{2}:");

const TRACEBACK: &str = "Traceback (most recent call last)";

/// Fragments of the exceptions that only pass on another failure, or that follow from a shutdown.
const CONSEQUENCES: [&str; 6] = [
    "SparkUserAppException",
    "Exception thrown in awaitResult",
    "java.lang.InterruptedException",
    "InvocationTargetException",
    "ExitCodeException",
    "ExecutionException: Boxed",
];

/// The words that mark the entry in which a process logs its own end, most telling first.
pub(super) const FATAL_MARKS: [&str; 8] = [
    "User class threw exception",
    "Max number of executor failures",
    "Job failed as tasks failed",
    TRACEBACK,
    "Exception in thread \"main\"",
    "Uncaught exception",
    "Exception running child",
    " FATAL ",
];

/// The innermost exception in `text`, with the first line of its message. That is the last `Caused by` of a Java trace,
/// or the line that ends a Python traceback.
pub fn last_exception(text: &str) -> Option<String> {
    let mut found = None;
    let mut is_in_traceback = false;
    let mut lines = text.lines().map(str::trim_end).filter(|line| !line.is_empty()).peekable();
    while let Some(line) = lines.next() {
        if line.starts_with([' ', '\t']) {
            is_in_traceback |= line.trim_start().starts_with("File \"");
            continue;
        }
        let in_python = std::mem::take(&mut is_in_traceback).then(|| PYTHON_EXCEPTION.group(line)).flatten();
        let Some(exception) = in_python.or_else(|| java_exception(line)) else { continue };
        if CONSEQUENCES.iter().all(|fragment| !exception.contains(fragment)) {
            // Some messages begin with a line break.
            let message = lines.peek().filter(|next| exception.ends_with(':') && !next.starts_with("\tat "));
            found = Some(message.map_or_else(|| exception.to_owned(), |next| format!("{exception} {}", next.trim())));
        }
    }
    found
}

fn java_exception(line: &str) -> Option<&str> {
    [&AFTER_EXECUTOR, &AFTER_INTRODUCTION, &NAMED_AS_EXCEPTION].into_iter().find_map(|pattern| pattern.group(line))
}

/// Splits a log into its entries. An entry begins with a time, or with a trace that a process printed by itself.
fn entries(log: &str) -> Vec<&str> {
    let mut starts = vec![0];
    let mut offset = 0;
    for line in log.split_inclusive('\n') {
        // One Python error can print several tracebacks, and they belong together.
        let continues_traceback = starts.last().is_some_and(|start| log[*start..].starts_with(TRACEBACK));
        let begins_trace =
            line.starts_with("Exception in thread") || (line.starts_with(TRACEBACK) && !continues_traceback);
        if offset > 0 && (begins_trace || ENTRY_TIME.first(line).is_some()) {
            starts.push(offset);
        }
        offset += line.len();
    }
    starts.iter().zip(starts.iter().skip(1).chain([&log.len()])).map(|(start, end)| &log[*start..*end]).collect()
}

/// The entries of `log` whose first line has `mark`, last first.
pub(super) fn entries_with<'a>(log: &'a str, mark: &'a str) -> impl Iterator<Item = &'a str> {
    let entries = if log.contains(mark) { entries(log) } else { Vec::new() };
    entries.into_iter().rev().filter(move |entry| entry.lines().next().is_some_and(|line| line.contains(mark)))
}

/// The last line of `text` that has any of `fragments`. Earlier fragments are preferred.
pub(super) fn line_with<'a>(text: &'a str, fragments: &[&str]) -> Option<&'a str> {
    fragments.iter().find_map(|fragment| text.lines().rfind(|line| line.contains(fragment))).map(str::trim)
}

/// The last line of `text` that is not blank.
pub fn last_line(text: &str) -> Option<&str> {
    text.lines().map(str::trim).rfind(|line| !line.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_exception_is_found_whatever_it_is_called() {
        for (text, root) in [
            (
                "a.B$CException: outer\n\tat x\nCaused by: com.acme.BadRow: no key\n\tat y\n\t... 3 more",
                "com.acme.BadRow: no key",
            ),
            ("User class threw exception: Oops: in the default package\n\tat x", "Oops: in the default package"),
            ("Exception in thread \"main\" java.lang.NullPointerException\n\tat x", "java.lang.NullPointerException"),
            (
                "Caused by: java.lang.ClassNotFoundException: com.acme.MyException",
                "java.lang.ClassNotFoundException: com.acme.MyException",
            ),
            ("a.OneError: real\n\tSuppressed: a.TwoError: closing\n\tCaused by: a.ThreeError: x", "a.OneError: real"),
            ("a.SparkException: Lost task 0.3 (TID 3) (w1 executor 2): scala.MatchError: 7", "scala.MatchError: 7"),
            ("a.ParseException: \nSyntax error at 'FORM'\n\tat x", "a.ParseException: Syntax error at 'FORM'"),
            (
                "a.IOException: real\n\tat x\norg.apache.spark.SparkException: Exception thrown in awaitResult: ",
                "a.IOException: real",
            ),
            (
                "Traceback (most recent call last):\n  File \"j.py\", line 1, in f\n    g()\nNoRows: 0 of 7\nmore words",
                "NoRows: 0 of 7",
            ),
            (
                "  File \"j.py\", line 1\n    x = (\n        ^\nSyntaxError: '(' was never closed",
                "SyntaxError: '(' was never closed",
            ),
            (
                "  File \"p.py\", line 3, in g\npy4j.protocol.Py4JJavaError: An error occurred while calling o1.\n\
                 : org.apache.spark.api.python.PythonException: Traceback (most recent call last):\n  \
                 File \"j.py\", line 2, in f\nKeyError: 'id'\n\n\tat x",
                "KeyError: 'id'",
            ),
        ] {
            assert_eq!(last_exception(text).as_deref(), Some(root), "{text}");
        }
    }

    #[test]
    fn ordinary_lines_are_not_exceptions() {
        let log = "26/03/01 03:12:05 INFO org.apache.Thing: Started\n  -XX:OnOutOfMemoryError='kill %p' \\\nError: Java heap space";
        assert_eq!(last_exception(log), None);
    }

    #[test]
    fn a_trace_that_a_program_printed_is_an_entry_of_its_own() {
        let log = "26/03/01 03:12:05 INFO a\nTraceback (most recent call last):\nOne\nTraceback (most recent call last):\nTwo\n\
                   26/03/01 03:12:06 WARN Lost task: Traceback\n";
        let found: Vec<_> = entries_with(log, TRACEBACK).collect();
        assert_eq!(found, ["Traceback (most recent call last):\nOne\nTraceback (most recent call last):\nTwo\n"]);
    }
}
