//! Messages on standard error, one line each.

use std::io::{self, Write};
use std::{env, fmt};

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::{EnvFilter, LevelFilter};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields, FormattedFields};
use tracing_subscriber::registry::{LookupSpan, Scope};

pub(super) fn start() {
    let wish = env::var("SAYSO_LOG").unwrap_or_default();
    // A filter takes any other word for a module's name, which alone would hide even errors.
    let is_level = !wish.is_empty() && wish.parse::<LevelFilter>().is_ok();
    let filter = EnvFilter::new(if is_level { wish } else { format!("sayso=info,{wish}") });
    let logger = tracing_subscriber::fmt().with_ansi(false).log_internal_errors(false);
    logger.with_env_filter(filter).with_writer(|| AboveProgress).event_format(Plain).init();
}

struct AboveProgress;

impl Write for AboveProgress {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        super::progress::suspend(|| io::stderr().write_all(line)).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Plain;

impl<S, N> FormatEvent<S, N> for Plain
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
