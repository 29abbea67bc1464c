//! Writes log messages to standard error, one line each.

use std::io::{self, Write};
use std::{env, fmt};

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::{EnvFilter, LevelFilter};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields, FormattedFields};
use tracing_subscriber::registry::{LookupSpan, Scope};

pub(super) fn start() {
    let requested = env::var("SAYSO_LOG").unwrap_or_default();
    // The filter reads any word that is not a level as a module's name. By itself such a word would
    // hide even errors, so it is added to the default instead.
    let is_level = !requested.is_empty() && requested.parse::<LevelFilter>().is_ok();
    let filter =
        EnvFilter::new(if is_level { requested } else { format!("sayso=info,{requested}") });
    let logger = tracing_subscriber::fmt().with_ansi(false).log_internal_errors(false);
    logger.with_env_filter(filter).with_writer(|| StderrWriter).event_format(PlainFormat).init();
}

/// Writes to standard error with the progress bar hidden.
struct StderrWriter;

impl Write for StderrWriter {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        super::progress::suspend(|| io::stderr().write_all(line)).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct PlainFormat;

impl<S, N> FormatEvent<S, N> for PlainFormat
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut out: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        out.write_str(match *event.metadata().level() {
            Level::ERROR => "error: ",
            Level::WARN => "warning: ",
            _ => "",
        })?;
        for span in context.event_scope().into_iter().flat_map(Scope::from_root) {
            let extensions = span.extensions();
            let fields = extensions.get::<FormattedFields<N>>().map_or("", |fields| fields);
            write!(out, "{} {fields}: ", span.name())?;
        }
        context.format_fields(out.by_ref(), event)?;
        writeln!(out)
    }
}
