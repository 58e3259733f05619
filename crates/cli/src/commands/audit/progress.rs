//! The progress bar. It draws on standard error, and only on a terminal.

use std::io::Read;
use std::path::Path;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use x402_receipt::text::printable;
use x402_receipt_audit::Progress;

/// One bar for every stage. Dropping it clears the line.
pub struct Meter(ProgressBar);

impl Meter {
    pub fn new() -> Self {
        Self(ProgressBar::no_length().with_finish(ProgressFinish::AndClear))
    }

    /// Starts a stage of `total` steps, if that is known.
    pub fn start(&self, stage: &str, total: Option<u64>) {
        let template =
            if total.is_some() { "{msg} {wide_bar} {percent}% {eta}" } else { "{msg}…" };
        if let Ok(style) = ProgressStyle::with_template(template) {
            self.0.set_style(style);
        }
        self.0.reset();
        self.0.set_length(total.unwrap_or_default());
        self.0.set_message(printable(stage).into_owned());
    }

    /// Starts a stage that ends when `bytes`, the content of `path`, are read.
    pub fn watch(&self, path: &Path, bytes: Box<dyn Read + Send>) -> Box<dyn Read + Send> {
        let size = path.metadata().ok().filter(|it| it.is_file()).map(|it| it.len());
        self.start(&format!("reading {}", path.display()), size);
        Box::new(self.0.wrap_read(bytes))
    }

    pub fn show(&self, Progress { network, unit, done, total, .. }: Progress<'_>) {
        let stage = format!("asking about {total} {unit} on {}", network.title());
        if self.0.message() != stage {
            self.start(&stage, Some(total));
        }
        self.0.set_position(done);
    }
}
