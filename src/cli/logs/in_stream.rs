//! Prints the logs that a source sends in a stream: several files, a whole file, or only their names.

use anyhow::ensure;

use super::printer::LogPrinter;
use crate::cli::warn;
use crate::model::log::{LogExtent, LogHeading, LogPiece, LogSelection};
use crate::model::units::counted;
use crate::session::Session;

/// Prints the selected logs. If any could not be read, it prints the rest and then fails.
pub async fn print(session: &Session, selection: &LogSelection, out: &mut LogPrinter<'_>) -> anyhow::Result<()> {
    let mut files = 0;
    let mut gaps = 0;
    let print_piece = |piece| {
        match piece {
            LogPiece::File(heading) => {
                files += 1;
                begin_file(&heading, selection.extent, out)?;
            }
            LogPiece::Bytes(bytes) => out.print(&bytes)?,
            LogPiece::Gap(why) => {
                gaps += 1;
                warn(&why.to_string());
            }
        }
        Ok(())
    };
    session.read_logs(selection, print_piece).await?;
    ensure!(gaps == 0, "this answer is incomplete; see above");
    if files == 0 {
        warn("there is no such log, or it is empty; --list shows the files");
    }
    Ok(())
}

/// Lists a file, or says on standard error which file follows, so that a pipe gets only the logs themselves.
pub fn begin_file(heading: &LogHeading, extent: LogExtent, out: &mut LogPrinter<'_>) -> std::io::Result<()> {
    let LogHeading { task, node, file, bytes } = heading;
    out.begin_file(format!("{task}/{file}"))?;
    match extent {
        LogExtent::NameOnly => {
            let node = node.as_ref().map_or("?".into(), ToString::to_string);
            let bytes = bytes.map_or("?".into(), |bytes| bytes.to_string());
            return out.print(format!("{task}\t{node}\t{file}\t{bytes}\n").as_bytes());
        }
        _ if out.is_searching() => {}
        LogExtent::Tail(read) if *bytes > Some(read) => {
            let length = counted(bytes.unwrap_or_default(), "byte");
            warn(&format!("the end of {file} of {task}, which has {length}; use --whole to read it all:"));
        }
        LogExtent::Tail(_) | LogExtent::Whole => warn(&format!("{file} of {task}:")),
    }
    Ok(())
}
