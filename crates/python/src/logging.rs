//! Passing the runtime's errors, warnings and audit lines to Python's `logging`.

use assay_engine::json::Json;
use log::{Level, LevelFilter, Log, Metadata, Record};
use pyo3::{intern, prelude::*, sync::PyOnceLock};

struct PythonLogger;

/// Doing this twice is harmless.
pub(crate) fn install() {
    if log::set_logger(&PythonLogger).is_ok() {
        log::set_max_level(LevelFilter::Warn);
    }
}

/// Logs the audit line that `make` gives, if anybody listens.
pub(crate) fn audit(py: Python, make: impl FnOnce() -> Json) -> PyResult<()> {
    const INFO: u8 = 20;
    static LOGGER: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let logger = LOGGER.get_or_try_init(py, || {
        let logger = py
            .import("logging")?
            .call_method1("getLogger", ("assay_guard.audit",));
        logger.map(Bound::unbind)
    })?;
    let logger = logger.bind(py);
    if logger
        .call_method1(intern!(py, "isEnabledFor"), (INFO,))?
        .is_truthy()?
    {
        logger.call_method1("info", ("%s", make().to_text()))?;
    }
    Ok(())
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
