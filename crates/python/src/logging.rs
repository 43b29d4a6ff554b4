//! Passing the runtime's errors and warnings to Python's `logging`.

use log::{Level, LevelFilter, Log, Metadata, Record};
use pyo3::prelude::*;

struct PythonLogger;

/// Doing this twice is harmless.
pub(crate) fn install() {
    if log::set_logger(&PythonLogger).is_ok() {
        log::set_max_level(LevelFilter::Warn);
    }
}

impl Log for PythonLogger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target() == assay_runtime::log::TARGET
    }

    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let method = match record.level() {
            Level::Error => "error",
            _ => "warning",
        };
        // There is nowhere else to say that logging has failed.
        let _ = Python::try_attach(|py| -> PyResult<()> {
            py.import("logging")?
                .call_method1("getLogger", ("assay_guard",))?
                .call_method1(method, ("%s", record.args().to_string()))?;
            Ok(())
        });
    }

    fn flush(&self) {}
}
