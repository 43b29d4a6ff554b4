//! Evaluating an expression by walking its tree.
//!
//! All work is counted in steps, so that no argument can make an expression run for long. The
//! count is the same on every machine, which a deadline alone would not be.

use std::sync::Arc;

use rust_decimal::Decimal;
use smallvec::SmallVec;

use super::{
    Expr, Loop, LoopKind, Tree,
    recall::Recall,
    stop::Stop,
    value::{List, Map, Value},
};
use crate::{
    call::Call,
    json::{Json, MAX_DEPTH, Text},
    meter::Meter,
    names::brief,
    state::Hold,
};

const MAX_STEPS: usize = 5_000_000;

/// Evaluates expressions over one call.
pub(crate) struct Evaluator<'a> {
    call: &'a Call,
    meter: &'a Meter<'a>,
    /// What the call returned, for `result`.
    pub(crate) result: Option<&'a Json>,
    /// History, for facts and `calls(…)`.
    pub(crate) recall: Option<&'a dyn Recall>,
    /// The facts that `known(…)` took for unknown only because a running call holds them.
    pub(crate) held_facts: Vec<Hold>,
    steps: usize,
    /// The variables of the enclosing loops, the innermost last.
    locals: Vec<Value>,
    /// The `let`s that have been evaluated, by address.
    lets: Vec<(*const Expr, Value)>,
}

/// The position of the rule behind `tree`, if it is `calls(…)` or a name for it.
fn calls_rule(tree: &Tree) -> Option<usize> {
    match tree {
        Tree::Calls(rule) => Some(*rule),
        Tree::Let(expr) => calls_rule(&expr.tree),
        _ => None,
    }
}

impl<'a> Evaluator<'a> {
    /// One that sees neither a result nor history, until those fields are set.
    pub(crate) fn new(call: &'a Call, meter: &'a Meter<'a>) -> Self {
        Evaluator {
            call,
            meter,
            result: None,
            recall: None,
            held_facts: Vec::new(),
            steps: 0,
            locals: Vec::new(),
            lets: Vec::new(),
        }
    }

    /// The value of an expression that must be a boolean.
    pub(crate) fn holds(&mut self, expr: &Expr) -> Result<bool, Stop> {
        self.steps = 0;
        self.truth(&expr.tree)
    }

    /// The value of an expression that must be a number.
    pub(crate) fn number(&mut self, expr: &Expr) -> Result<Decimal, Stop> {
        self.steps = 0;
        self.eval(&expr.tree)?.as_number()
    }

    /// The value of any expression, as JSON.
    pub(crate) fn json(&mut self, expr: &Expr) -> Result<Json, Stop> {
        self.steps = 0;
        self.json_of(&expr.tree)
    }

    /// Counts work against the step limit and the deadline.
    #[inline]
    pub(super) fn spend(&mut self, steps: usize) -> Result<(), Stop> {
        self.steps = self.steps.saturating_add(steps);
        if self.steps > MAX_STEPS {
            return Err(Stop::error("it takes more than 5,000,000 steps"));
        }
        Ok(self.meter.spend(steps)?)
    }

    fn history(&self) -> Result<&'a dyn Recall, Stop> {
        self.recall.ok_or(Stop::Unseen)
    }

    fn truth(&mut self, tree: &Tree) -> Result<bool, Stop> {
        match self.eval(tree)? {
            Value::Bool(flag) => Ok(flag),
            other => Err(other.unexpected("bool")),
        }
    }

    /// A plain path into the arguments, the result or the context, followed without copying what is on the way.
    fn borrow(&self, tree: &Tree) -> Option<&'a Json> {
        match tree {
            Tree::Args => self.call.args.as_ref(),
            Tree::Result => self.result,
            Tree::Context(field) => self.call.context_field(field),
            Tree::Field(parent, key) => self.borrow(parent)?.get(key),
            _ => None,
        }
    }

    /// The same for a plain path into a loop's variable, which loops over history read again and again.
    fn borrow_from_local(&self, tree: &Tree) -> Option<&Json> {
        let Tree::Field(parent, key) = tree else {
            return None;
        };
        let Tree::Local(outward) = **parent else {
            return self.borrow_from_local(parent)?.get(key);
        };
        match self.locals.iter().rev().nth(outward)? {
            Value::Map(Map::Json(object)) => object.get(key),
            _ => None,
        }
    }

    /// The value of `json`, unless it is the null that stands for an unknown word of a part.
    fn read(&self, json: &Json) -> Result<Value, Stop> {
        if matches!(json, Json::Null) && self.call.part.is_some() {
            // A result or a fact may hold a real null, so it counts only inside the arguments.
            let members = self.call.args.iter().flat_map(Json::members);
            let mut words = members
                .flat_map(|(_, value)| value.as_array().unwrap_or(std::slice::from_ref(value)));
            if words.any(|word| std::ptr::eq(word, json)) {
                return Err(Stop::UnknownWord);
            }
        }
        Value::from_json(json)
    }

    /// Whether a path of the call is a glob that a shell has yet to expand.
    pub(super) fn has_shell_glob(&self) -> bool {
        self.call.part.as_ref().is_some_and(|part| part.has_glob)
    }

    fn json_of(&mut self, tree: &Tree) -> Result<Json, Stop> {
        if let Some(json) = self.borrow(tree) {
            return Ok(json.clone());
        }
        let value = self.eval(tree)?;
        self.export(&value, 0)
    }

    fn eval(&mut self, tree: &Tree) -> Result<Value, Stop> {
        self.spend(1)?;
        if let Some(json) = self.borrow_from_local(tree).or_else(|| self.borrow(tree)) {
            return self.read(json);
        }
        Ok(match tree {
            Tree::Const(value) => value.clone(),
            Tree::Args => return Err(Stop::error("the call's arguments were not given")),
            Tree::Result => return Err(Stop::error("the call's result was not recorded")),
            Tree::Context(field) => {
                return Err(Stop::error(format!("the host gave no `context.{field}`")));
            }
            Tree::HasContext(field) => Value::Bool(self.call.context_field(field).is_some()),
            Tree::Tool => Value::String(self.call.tool.clone()),
            Tree::Now => match self.call.time {
                Some(time) => Value::Time(time.into()),
                None => return Err(Stop::error("the call has no time for `now`")),
            },
            Tree::Local(outward) => match self.locals.iter().rev().nth(*outward) {
                Some(value) => value.clone(),
                None => return Err(Stop::error("no such variable")),
            },
            Tree::Let(expr) => self.named(expr)?,
            Tree::Field(parent, key) => {
                let parent = self.eval(parent)?;
                let missing = || Stop::error(format!("there is no field `{}`", brief(key)));
                self.field(&parent, key)?.ok_or_else(missing)?
            }
            Tree::Has(parent, key) => Value::Bool(match self.eval(parent)? {
                Value::Map(Map::Json(object)) => object.get(key).is_some(),
                other => self.field(&other, key)?.is_some(),
            }),
            Tree::List(items) => {
                let items: Result<_, _> = items.iter().map(|item| self.eval(item)).collect();
                Value::list(items?)
            }
            Tree::Map(members) => self.build_map(members)?,
            Tree::Not(inner) => Value::Bool(!self.truth(inner)?),
            Tree::And(sides) => {
                let (left, right) = &**sides;
                Value::Bool(self.truth(left)? && self.truth(right)?)
            }
            Tree::Or(sides) => {
                let (left, right) = &**sides;
                Value::Bool(self.truth(left)? || self.truth(right)?)
            }
            Tree::If(conditional) => {
                if self.truth(&conditional.test)? {
                    self.eval(&conditional.then)?
                } else {
                    self.eval(&conditional.otherwise)?
                }
            }
            Tree::Binary(operator, sides) => {
                let (left, right) = &**sides;
                let left = self.eval(left)?;
                let right = self.eval(right)?;
                self.operate(*operator, &left, &right)?
            }
            Tree::Call(function, arguments) => {
                let mut values = SmallVec::<[Value; 3]>::new();
                for argument in arguments {
                    values.push(self.eval(argument)?);
                }
                self.apply(*function, &values)?
            }
            Tree::Matches(text, pattern) => {
                let text = self.eval(text)?;
                self.spend(text.as_str()?.len() / 16)?;
                Value::Bool(pattern.is_match(text.as_str()?))
            }
            Tree::Loop(each) => self.run_loop(each)?,
            Tree::Fact(rule, key) => self.fact(*rule, key)?,
            Tree::Known(inner) => Value::Bool(self.is_known(inner)?),
            Tree::Calls(rule) => Value::List(List::Calls {
                rule: *rule,
                len: self.history()?.calls(*rule)?.whole()?,
            }),
            Tree::Messages(role) => Value::List(List::Messages {
                role: *role,
                len: self.history()?.messages(*role)?,
            }),
        })
    }

    /// The value of a `let`, which is evaluated once.
    fn named(&mut self, expr: &Arc<Expr>) -> Result<Value, Stop> {
        let address = Arc::as_ptr(expr);
        if let Some((_, value)) = self.lets.iter().find(|(known, _)| *known == address) {
            return Ok(value.clone());
        }
        let held_before = self.held_facts.len();
        let value = self.eval(&expr.tree)?;
        // Each check that uses a value which rests on a held fact must learn of that.
        if self.held_facts.len() == held_before {
            self.lets.push((address, value.clone()));
        }
        Ok(value)
    }

    fn fact(&mut self, rule: usize, key: &[Tree]) -> Result<Value, Stop> {
        let key = key
            .iter()
            .map(|part| self.json_of(part))
            .collect::<Result<Vec<_>, _>>()?;
        if key.contains(&Json::Null) {
            return Err(Stop::error("a fact's key is null"));
        }
        let key_bytes: usize = key.iter().map(|part| part.size(usize::MAX)).sum();
        self.spend(8 + key_bytes / 16)?;
        Value::from_json(&self.history()?.fact(rule, key)?)
    }

    fn is_known(&mut self, tree: &Tree) -> Result<bool, Stop> {
        match self.eval(tree) {
            Ok(_) => Ok(true),
            Err(Stop::Unknown(..)) => Ok(false),
            Err(Stop::FactHeld(hold)) => {
                self.held_facts.push(hold);
                Ok(false)
            }
            Err(other) => Err(other),
        }
    }

    fn build_map(&mut self, members: &[(Tree, Tree)]) -> Result<Value, Stop> {
        let mut built: Vec<(Value, Value)> = Vec::new();
        for (key, value) in members {
            let key = self.eval(key)?;
            for (earlier, _) in &built {
                if self.equal(earlier, &key, 0)? {
                    return Err(Stop::error("a map repeats a key"));
                }
            }
            built.push((key, self.eval(value)?));
        }
        Ok(Value::Map(Map::Built(built.into())))
    }

    fn run_loop(&mut self, each: &Loop) -> Result<Value, Stop> {
        // One known call that satisfies `exists` settles it, whatever the list may lack.
        if each.kind == LoopKind::Exists
            && let Some(rule) = calls_rule(&each.over)
        {
            let listing = self.history()?.calls(rule)?;
            let found = self.run_over(
                each,
                &List::Calls {
                    rule,
                    len: listing.len,
                },
            )?;
            if matches!(found, Value::Bool(false)) {
                listing.searched_in_vain()?;
            }
            return Ok(found);
        }
        match self.eval(&each.over)? {
            Value::List(list) => self.run_over(each, &list),
            Value::Map(map) => {
                self.spend(map.len())?;
                self.run_over(each, &map.keys())
            }
            other => Err(other.unexpected("list or map")),
        }
    }

    fn run_over(&mut self, each: &Loop, list: &List) -> Result<Value, Stop> {
        let mut passed = 0;
        let mut collected = Vec::new();
        for index in 0..list.len() {
            let item = self.item(list, index)?;
            self.locals.push(item);
            let passes = self.visit(each, &mut collected);
            self.locals.pop();
            match (each.kind, passes?) {
                (LoopKind::All, false) => return Ok(Value::Bool(false)),
                (LoopKind::Exists, true) => return Ok(Value::Bool(true)),
                (_, passes) => passed += usize::from(passes),
            }
        }
        Ok(match each.kind {
            LoopKind::All => Value::Bool(true),
            LoopKind::Exists => Value::Bool(false),
            LoopKind::ExistsOne => Value::Bool(passed == 1),
            LoopKind::Collect => Value::list(collected),
        })
    }

    /// Runs a loop's body for the innermost variable, and says whether it passed the test.
    fn visit(&mut self, each: &Loop, collected: &mut Vec<Value>) -> Result<bool, Stop> {
        if let Some(test) = &each.test
            && !self.truth(test)?
        {
            return Ok(false);
        }
        if let Some(yields) = &each.yields {
            collected.push(self.eval(yields)?);
        }
        Ok(true)
    }

    /// The item at `index`, which must be within the list.
    pub(super) fn item(&mut self, list: &List, index: usize) -> Result<Value, Stop> {
        self.spend(1)?;
        let beyond = || Stop::error(format!("index {index} is beyond a list of {}", list.len()));
        match list {
            List::Json(items) => self.read(items.get(index).ok_or_else(beyond)?),
            List::Built(items) => items.get(index).cloned().ok_or_else(beyond),
            List::Calls { len, .. } | List::Messages { len, .. } if index >= *len => Err(beyond()),
            List::Messages { role, len } => {
                Value::from_json(&self.history()?.message(*role, index, *len)?)
            }
            List::Calls { rule, len } => {
                Value::from_json(&self.history()?.call(*rule, index, *len)?)
            }
        }
    }

    /// Every item of a value that must be a list.
    pub(super) fn items(&mut self, list: &Value) -> Result<Vec<Value>, Stop> {
        let Value::List(list) = list else {
            return Err(list.unexpected("list"));
        };
        let mut items = Vec::with_capacity(list.len());
        for index in 0..list.len() {
            items.push(self.item(list, index)?);
        }
        Ok(items)
    }

    fn field(&mut self, parent: &Value, key: &Text) -> Result<Option<Value>, Stop> {
        match parent {
            Value::Map(map) => self.member(map, &Value::String(key.clone())),
            other => Err(Stop::error(format!(
                "a {} has no field `{}`",
                other.type_name(),
                brief(key)
            ))),
        }
    }

    /// The value under `key`, if the map has one.
    pub(super) fn member(&mut self, map: &Map, key: &Value) -> Result<Option<Value>, Stop> {
        match map {
            Map::Json(object) => {
                self.spend(key.as_str()?.len() / 64)?;
                object
                    .get(key.as_str()?)
                    .map(|member| self.read(member))
                    .transpose()
            }
            Map::Built(members) => {
                for (name, value) in members.iter() {
                    if self.equal(name, key, 0)? {
                        return Ok(Some(value.clone()));
                    }
                }
                Ok(None)
            }
        }
    }

    /// A value as JSON. `depth` counts the lists and maps that it lies in.
    fn export(&mut self, value: &Value, depth: usize) -> Result<Json, Stop> {
        if depth > MAX_DEPTH {
            return Err(Stop::error("a value is nested too deeply"));
        }
        let json = match value {
            Value::Null => Json::Null,
            Value::Bool(flag) => (*flag).into(),
            Value::Number(number) => (*number).into(),
            Value::List(List::Json(items)) => Json::Array(items.clone()),
            Value::Map(Map::Json(object)) => Json::Object(object.clone()),
            Value::List(_) => {
                let items = self.items(value)?;
                let exported = items.iter().map(|item| self.export(item, depth + 1));
                return Ok(Json::Array(exported.collect::<Result<_, _>>()?));
            }
            Value::Map(Map::Built(members)) => {
                let exported = members
                    .iter()
                    .map(|(key, member)| Ok((key.to_text()?, self.export(member, depth + 1)?)));
                return exported.collect();
            }
            _ => value.to_text()?.into(),
        };
        self.spend(1 + json.size(usize::MAX) / 16)?;
        Ok(json)
    }
}
