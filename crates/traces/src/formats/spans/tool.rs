//! A tool's call as a span records it, in any format.

use assay_engine::{
    Call, Outcome,
    json::{Json, Text},
};

use super::{
    tool_input::{self, Input},
    tool_output::{self, Framework, Output},
};
use crate::{
    Recorded,
    answer::Answer,
    formats::{
        fields::{parse_arguments, tool_name},
        google,
    },
    parse::nested_objects,
    timeline::ToolRun,
};

/// What a span says about a call, as it is written there.
#[derive(Default)]
pub(super) struct ToolData {
    pub(super) name: Option<Json>,
    pub(super) call_id: Option<Json>,
    pub(super) input: Option<Json>,
    /// The input is the model's own text, so if it is no object, that is the model's mistake.
    pub(super) is_input_verbatim: bool,
    /// The names of the tool's parameters, in order, where they are known.
    pub(super) parameters: Vec<Text>,
    pub(super) output: Option<Json>,
    /// How the span itself says that the call ended, unless it succeeded.
    pub(super) flagged: Option<Outcome>,
    /// The text of the error that the span ended with.
    pub(super) error: Option<Json>,
    pub(super) framework: Framework,
}

impl ToolData {
    /// Takes from another convention on the same span what this one lacks.
    pub(super) fn fill_from(&mut self, other: ToolData) {
        self.name = self.name.take().or(other.name);
        self.call_id = self.call_id.take().or(other.call_id);
        self.output = self.output.take().or(other.output);
        self.flagged = self.flagged.take().or(other.flagged);
        if self.input.is_none() {
            self.input = other.input;
            self.is_input_verbatim = other.is_input_verbatim;
            self.parameters = other.parameters;
        }
    }

    /// The call, which is written on `line`.
    pub(super) fn into_run(self, line: usize) -> Result<ToolRun, String> {
        let tool = tool_name(self.name.as_ref())?;
        let call_id = self.call_id.as_ref().map(Json::to_plain);
        let output = self.open_output(call_id.as_deref())?;
        let (mut args, mut bare_input) = (None, None);
        if let Some(input) = &self.input {
            match tool_input::open(input, &tool, &self.parameters)? {
                Input::Arguments(opened) => args = Some(opened),
                Input::Bare(value) if self.is_input_verbatim => {
                    args = Some(parse_arguments(&value))
                }
                Input::Bare(value) => bare_input = Some(value.to_plain()),
                Input::Unnamed => {}
            }
        }
        let mut reply = None;
        if tool == "final_answer"
            && self
                .input
                .as_ref()
                .is_some_and(tool_input::is_from_smolagents)
        {
            reply = Some(self.output.as_ref().map(Json::to_plain).unwrap_or_default());
        }
        let call = Call::new(tool, args);
        let recorded = Recorded {
            may_be_wrapped: !nested_objects(&call).is_empty(),
            ..Recorded::new(call, line)
        };
        Ok(ToolRun {
            call_id: call_id.or(output.call_id),
            recorded,
            bare_input,
            answer: output.answer,
            is_mcp: false,
            reply,
            may_be_paused: self.may_be_paused(),
            added_texts: output.added_texts,
        })
    }

    fn open_output(&self, call_id: Option<&str>) -> Result<Output, String> {
        let mut output = match &self.output {
            Some(written) => tool_output::open(written, call_id, self.framework)?,
            None => Answer::from(Outcome::Returned(None)).into(),
        };
        if let Some(outcome) = &self.flagged
            && output.answer.outcome != Outcome::Failed
        {
            let text = self.error.as_ref().or(self.output.as_ref());
            output.answer = Answer::new(outcome.clone(), text);
        }
        Ok(output)
    }

    /// A span that waits for a person ends without a result, or with LangGraph's or ADK's sign.
    fn may_be_paused(&self) -> bool {
        let says = |text: &Option<Json>, sign| {
            text.as_ref()
                .is_some_and(|text| text.to_plain().contains(sign))
        };
        let is_silent = self.output.is_none() && self.flagged != Some(Outcome::Failed);
        let is_google = self.framework == Framework::Google;
        is_silent
            || says(&self.error, "Interrupt(")
            || (is_google && says(&self.output, google::AWAITS_CONFIRMATION))
    }
}
