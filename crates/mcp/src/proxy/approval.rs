//! Getting a person's answer about a call.
//!
//! In the legacy era the question is a request of our own. In the modern era it is the call's
//! result, and the answer comes with a retry. What was asked then stays in the store under a random
//! name, and the retry takes it out. So the `requestState` holds nothing to tamper with and works
//! once, on any replica.

use std::time::Duration;

use assay_engine::{json::Json, object};
use assay_runtime::{
    Failure,
    enforcer::{Approval, Request},
    random_id,
};

use super::{
    Proxy,
    approver::Approver,
    elicitation::{self, Answer},
    link::Link,
    notes::NoteName,
    pending::UnusedYes,
    route::{Asking, Route, Undecided, Via},
};
use crate::frame::{self, CAPABILITIES_KEY, Reply};

impl Undecided {
    /// Notes what a person said of running the call with `args`.
    fn take_answer(&mut self, answer: Answer, args: &Json) {
        self.answer = Some(answer);
        self.request.approval = match answer {
            Answer::Granted => Approval::Granted(args.clone()),
            _ => Approval::Denied,
        };
    }
}

impl Proxy {
    /// Gives the call its answer if one stands from before, or if there is nobody to ask. Says
    /// whether it did.
    pub(super) fn answer_unasked(&self, link: &Link, call: &mut Undecided, args: &Json) -> bool {
        let answer = match self.standing_answer(&call.request, args) {
            Some(answer) => answer,
            None if self.can_ask(link, &call.message) => return false,
            None => Answer::NobodyToAsk,
        };
        call.take_answer(answer, args);
        if answer == Answer::Granted {
            call.yes = standing_yes(&call.request, args);
        }
        true
    }

    /// A no stands until it expires, and a yes until it is used. If the store fails, the person is
    /// simply asked again.
    fn standing_answer(&self, request: &Request, args: &Json) -> Option<Answer> {
        let name = standing_name(request, args)?;
        let keep_no = |note: Option<&Json>| {
            note.filter(|note| **note != note_of(Answer::Granted))
                .cloned()
        };
        let note = self.change_note(&name, Duration::ZERO, keep_no).ok()??;
        Answer::named(note.as_str()?)
    }

    fn can_ask(&self, link: &Link, message: &Json) -> bool {
        if self.options.approve_with.is_some() {
            return true;
        }
        if frame::is_modern(message) {
            return elicitation::can_ask(frame::meta(message, CAPABILITIES_KEY));
        }
        if let Some(can_ask) = link.can_ask() {
            return can_ask;
        }
        let mut noted = link
            .aliases
            .iter()
            .filter_map(|alias| self.read_note(&handshake_name(alias)).ok()?);
        noted.next() == Some(Json::Bool(true))
    }

    /// Remembers whether an HTTP client said at its handshake that it can ask its user. Its calls
    /// may come without a session, or to another replica.
    pub(super) fn note_handshake(&self, link: &Link, can_ask: bool) {
        link.set_can_ask(can_ask);
        let life = self.enforcer.settings.time_to_live;
        for alias in &link.aliases {
            // A store that is down has logged that.
            if self
                .put_note(&handshake_name(alias), &can_ask.into(), life)
                .is_err()
            {
                return;
            }
        }
    }

    /// The route that asks whether `call` may run with `args`.
    pub(super) fn ask(
        &self,
        link: &Link,
        call: Undecided,
        reason: &str,
        args: Json,
    ) -> Result<Route, Failure> {
        let name = elicitation::question_name(&random_id()?);
        let tool = &call.request.tool;
        let via = if let Some(command) = &self.options.approve_with {
            let question = object! {
                "tool" => tool,
                "args" => &args,
                "reason" => reason,
                "conversation" => self.public_name(link, &call.request).map_or(Json::Null, Json::from),
                "context" => call.request.context.clone().unwrap_or(object! {}),
            };
            Via::Program(Approver::start(command, &question))
        } else if frame::is_modern(&call.message) {
            let result =
                elicitation::input_required(&name, &elicitation::parameters(reason, tool, &args));
            let note = subject(&call.request).with("runs_with", args);
            self.put_note(
                &NoteName::random(&name),
                &note,
                self.options.approval_timeout,
            )?;
            return Ok(Route::Answer(Reply::result(&call.id, result)));
        } else {
            let parameters = elicitation::parameters(reason, tool, &args);
            Via::Client(frame::request(
                name.as_str(),
                "elicitation/create",
                parameters,
            ))
        };
        Ok(Route::Ask(Box::new(Asking {
            call,
            name,
            via,
            args,
        })))
    }

    /// The call that was asked about, with its answer.
    pub(super) fn answered(&self, asking: Asking, answer: Answer) -> Undecided {
        let mut call = asking.call;
        self.note_answer(&mut call, answer, &asking.args);
        if answer == Answer::Granted {
            call.yes = standing_yes(&call.request, &asking.args);
        }
        call
    }

    /// Takes the answer out of a modern client's retry, if the call is one.
    pub(super) fn read_retry(&self, call: &mut Undecided) -> Result<(), Failure> {
        let params = frame::params(&call.message).clone();
        let state = params.str("requestState").unwrap_or_default();
        if !elicitation::is_question_name(state) {
            return Ok(());
        }
        let own_params = params.without("requestState").without("inputResponses");
        call.message = call.message.with("params", own_params);
        call.is_rewritten = true;

        let name = NoteName::random(state);
        if let Some(note) = self.take_note(&name)?
            && note.without("runs_with") == subject(&call.request)
            && let Some(args) = note.get("runs_with")
        {
            let answer = Answer::in_retry(&params);
            self.note_answer(call, answer, args);
            if answer == Answer::Granted {
                call.yes = Some(UnusedYes { name, note });
            }
        } else {
            // The question has expired, or was never about this call.
            call.take_answer(Answer::TimedOut, &Json::Null);
        }
        Ok(())
    }

    fn note_answer(&self, call: &mut Undecided, answer: Answer, args: &Json) {
        call.take_answer(answer, args);
        if answer == Answer::Declined
            && let Some(name) = standing_name(&call.request, args)
        {
            // Without the note, the worst that happens is another question.
            let _ = self.put_note(&name, &note_of(answer), self.options.approval_timeout);
        }
    }

    /// Keeps a yes for the next try at a call that the server turned away without running it. That
    /// try needs no question, so the client also gets to see the server's own status.
    pub(super) fn keep_yes(&self, yes: &UnusedYes) {
        let keep = |old: Option<&Json>| Some(old.unwrap_or(&yes.note).clone());
        // Without the note, the worst that happens is another question.
        let _ = self.change_note(&yes.name, self.options.approval_timeout, keep);
    }
}

fn note_of(answer: Answer) -> Json {
    answer.as_str().into()
}

fn handshake_name(alias: &str) -> NoteName {
    NoteName::about("handshake", &alias.into())
}

/// Where the answer about running a call with `args` stands. Outside a conversation none does.
fn standing_name(request: &Request, args: &Json) -> Option<NoteName> {
    request.conversation.as_ref()?;
    Some(NoteName::about(
        "answer",
        &subject(request).with("args", args.clone()),
    ))
}

fn standing_yes(request: &Request, args: &Json) -> Option<UnusedYes> {
    Some(UnusedYes {
        name: standing_name(request, args)?,
        note: note_of(Answer::Granted),
    })
}

/// What a retry must repeat for the answer to count.
fn subject(request: &Request) -> Json {
    object! {
        "conversation" => request.conversation.as_ref(),
        "tool" => &request.tool,
        "args" => &request.args,
        "context" => request.context.as_ref(),
    }
}
