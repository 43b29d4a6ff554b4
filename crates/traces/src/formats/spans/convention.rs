//! What a convention for the attributes of OpenTelemetry spans is asked, and what it answers.

use assay_engine::json::Json;

use super::{attributes::Attributes, tool::ToolData};

/// An OpenTelemetry span, whatever exported it.
pub(super) struct OtelSpan<'a> {
    pub(super) written: &'a Json,
    pub(super) attributes: Attributes,
    /// Each with its name.
    pub(super) events: Vec<(&'a str, Attributes)>,
}

/// What a span is, as far as one convention says.
pub(super) enum Meaning {
    Tool(ToolData),
    Model(ModelData),
    /// It stands for a whole run of an agent.
    Agent,
    /// It is some other step of an agent.
    Other,
}

/// A request to a model and its response, as messages in any format, or as JSON text of those.
#[derive(Default)]
pub(super) struct ModelData {
    pub(super) system: Option<Json>,
    pub(super) input: Option<Json>,
    pub(super) output: Option<Json>,
    /// The request as it was sent, where `input` has lost which results were errors.
    pub(super) raw_input: Option<Json>,
    /// What LangChain says the request was made for, if it is for no step of the agent.
    pub(super) purpose: Option<Json>,
}
