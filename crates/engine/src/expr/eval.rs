//! Walking an expression's tree.

use std::sync::Arc;

use rust_decimal::Decimal;

use super::{
    Expr, Loop, LoopKind, Stop, Tree, Value,
    value::{List, Map},
};
use crate::{
    Call, Meter,
    json::{Json, MAX_DEPTH, Text},
    names::brief,
};

const MAX_STEPS: usize = 5_000_000;

/// What expressions may ask of history.
pub(crate) trait Recall {
    fn fact(&self, rule: usize, key: Vec<Json>) -> Result<Json, Stop>;
    fn count_calls(&self, rule: usize) -> Result<usize, Stop>;
    fn call(&self, rule: usize, index: usize) -> Result<Json, Stop>;
}

pub(crate) struct Evaluator<'a> {
    call: &'a Call,
    meter: &'a Meter<'a>,
    pub(crate) result: Option<&'a Json>,
    pub(crate) recall: Option<&'a dyn Recall>,
    steps: usize,
    locals: Vec<Value>,
    lets: Vec<(*const Expr, Value)>,
}

impl<'a> Evaluator<'a> {
    pub(crate) fn new(call: &'a Call, meter: &'a Meter<'a>) -> Self {
        Evaluator {
            call,
            meter,
            result: None,
            recall: None,
            steps: 0,
            locals: Vec::new(),
            lets: Vec::new(),
        }
    }

    pub(crate) fn holds(&mut self, expr: &Expr) -> Result<bool, Stop> {
        self.steps = 0;
        self.truth(&expr.tree)
    }

    pub(crate) fn number(&mut self, expr: &Expr) -> Result<Decimal, Stop> {
        self.steps = 0;
        self.eval(&expr.tree)?.as_number()
    }

    pub(crate) fn json(&mut self, expr: &Expr) -> Result<Json, Stop> {
        self.steps = 0;
        self.json_of(&expr.tree)
    }

    #[inline]
    pub(super) fn spend(&mut self, steps: usize) -> Result<(), Stop> {
        self.steps = self.steps.saturating_add(steps);
        if self.steps > MAX_STEPS {
            return Err(Stop::error("it takes more than 5,000,000 steps"));
        }
        Ok(self.meter.spend(steps)?)
    }

    fn truth(&mut self, tree: &Tree) -> Result<bool, Stop> {
        match self.eval(tree)? {
            Value::Bool(flag) => Ok(flag),
            other => Err(other.unexpected("bool")),
        }
    }

    /// A plain path into the arguments or the result, followed without copying what is on the way.
    fn borrow(&self, tree: &Tree) -> Option<&'a Json> {
        match tree {
            Tree::Args => self.call.args.as_ref(),
            Tree::Result => self.result,
            Tree::Field(parent, key) => self.borrow(parent)?.get(key),
            _ => None,
        }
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
        if let Some(json) = self.borrow(tree) {
            return Value::from_json(json);
        }
        Ok(match tree {
            Tree::Const(value) => value.clone(),
            Tree::Args => return Err(Stop::error("the call's arguments were not given")),
            Tree::Result => return Err(Stop::error("the call's result was not recorded")),
            Tree::Tool => Value::String(self.call.tool.clone()),
            Tree::Now => Value::Time(
                self.call
                    .time
                    .ok_or_else(|| Stop::error("the call has no time for `now`"))?,
            ),
            Tree::Local(outward) => self
                .locals
                .iter()
                .rev()
                .nth(*outward)
                .cloned()
                .ok_or_else(|| Stop::error("no such variable"))?,
            Tree::Let(expr) => match self.lets.iter().find(|(it, _)| *it == Arc::as_ptr(expr)) {
                Some((_, value)) => value.clone(),
                None => self
                    .eval(&expr.tree)
                    .inspect(|value| self.lets.push((Arc::as_ptr(expr), value.clone())))?,
            },
            Tree::Field(parent, key) => {
                let parent = self.eval(parent)?;
                self.field(&parent, key)?
                    .ok_or_else(|| Stop::error(format!("there is no field `{}`", brief(key))))?
            }
            Tree::Has(parent, key) => Value::Bool(match self.eval(parent)? {
                Value::Map(Map::Json(object)) => object.get(key).is_some(),
                other => self.field(&other, key)?.is_some(),
            }),
            Tree::List(items) => Value::list(
                items
                    .iter()
                    .map(|item| self.eval(item))
                    .collect::<Result<_, _>>()?,
            ),
            Tree::Map(members) => self.build_map(members)?,
            Tree::Not(inner) => Value::Bool(!self.truth(inner)?),
            Tree::And(both) => Value::Bool(self.truth(&both.0)? && self.truth(&both.1)?),
            Tree::Or(either) => Value::Bool(self.truth(&either.0)? || self.truth(&either.1)?),
            Tree::If(parts) => match self.truth(&parts.0)? {
                true => self.eval(&parts.1)?,
                false => self.eval(&parts.2)?,
            },
            Tree::Binary(operator, sides) => {
                let (left, right) = (self.eval(&sides.0)?, self.eval(&sides.1)?);
                self.operate(*operator, &left, &right)?
            }
            Tree::Call(function, arguments) => {
                let arguments: smallvec::SmallVec<[_; 3]> = arguments
                    .iter()
                    .map(|it| self.eval(it))
                    .collect::<Result<_, _>>()?;
                self.apply(*function, &arguments)?
            }
            Tree::Matches(text, pattern) => {
                let text = self.eval(text)?;
                self.spend(text.as_str()?.len() / 16)?;
                Value::Bool(pattern.is_match(text.as_str()?))
            }
            Tree::Loop(each) => self.run(each)?,
            Tree::Fact(rule, key) => {
                let key = key
                    .iter()
                    .map(|part| self.json_of(part))
                    .collect::<Result<Vec<_>, _>>()?;
                if key.contains(&Json::Null) {
                    return Err(Stop::error("a fact's key is null"));
                }
                self.spend(8 + key.iter().map(|part| part.size(usize::MAX)).sum::<usize>() / 16)?;
                Value::from_json(&self.recall.ok_or(Stop::Unseen)?.fact(*rule, key)?)?
            }
            Tree::Known(inner) => match self.eval(inner) {
                Err(Stop::Unknown(..)) => Value::Bool(false),
                other => other.map(|_| Value::Bool(true))?,
            },
            Tree::Calls(rule) => Value::List(List::Calls {
                rule: *rule,
                len: self.recall.ok_or(Stop::Unseen)?.count_calls(*rule)?,
            }),
        })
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

    fn run(&mut self, each: &Loop) -> Result<Value, Stop> {
        let over = match self.eval(&each.over)? {
            Value::List(list) => list,
            Value::Map(map) => self.spend(map.len()).map(|()| map.keys())?,
            other => return Err(other.unexpected("list or map")),
        };
        let (mut passed, mut collected) = (0, Vec::new());
        for index in 0..over.len() {
            let item = self.item(&over, index)?;
            self.locals.push(item);
            let turn = self.turn(each, &mut collected);
            self.locals.pop();
            match (each.kind, turn?) {
                (LoopKind::All, false) => return Ok(Value::Bool(false)),
                (LoopKind::Exists, true) => return Ok(Value::Bool(true)),
                (_, holds) => passed += usize::from(holds),
            }
        }
        Ok(match each.kind {
            LoopKind::All => Value::Bool(true),
            LoopKind::Exists => Value::Bool(false),
            LoopKind::ExistsOne => Value::Bool(passed == 1),
            LoopKind::Collect => Value::list(collected),
        })
    }

    fn turn(&mut self, each: &Loop, collected: &mut Vec<Value>) -> Result<bool, Stop> {
        let holds = each
            .test
            .as_ref()
            .map_or(Ok(true), |test| self.truth(test))?;
        if let Some(yields) = each.yields.as_ref().filter(|_| holds) {
            collected.push(self.eval(yields)?);
        }
        Ok(holds)
    }

    pub(super) fn item(&mut self, list: &List, index: usize) -> Result<Value, Stop> {
        self.spend(1)?;
        let beyond = || Stop::error(format!("index {index} is beyond a list of {}", list.len()));
        match list {
            List::Json(items) => Value::from_json(items.get(index).ok_or_else(beyond)?),
            List::Built(items) => items.get(index).cloned().ok_or_else(beyond),
            List::Calls { len, .. } if index >= *len => Err(beyond()),
            List::Calls { rule, .. } => {
                Value::from_json(&self.recall.ok_or(Stop::Unseen)?.call(*rule, index)?)
            }
        }
    }

    pub(super) fn items(&mut self, list: &Value) -> Result<Vec<Value>, Stop> {
        let Value::List(list) = list else {
            return Err(list.unexpected("list"));
        };
        (0..list.len())
            .map(|index| self.item(list, index))
            .collect()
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

    pub(super) fn member(&mut self, map: &Map, key: &Value) -> Result<Option<Value>, Stop> {
        match map {
            Map::Json(object) => {
                self.spend(key.as_str()?.len() / 64)?;
                object.get(key.as_str()?).map(Value::from_json).transpose()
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
                return self
                    .items(value)?
                    .iter()
                    .map(|it| self.export(it, depth + 1))
                    .collect::<Result<_, _>>()
                    .map(Json::Array);
            }
            Value::Map(Map::Built(members)) => {
                return members
                    .iter()
                    .map(|(key, it)| Ok((key.to_text()?, self.export(it, depth + 1)?)))
                    .collect();
            }
            _ => value.to_text()?.into(),
        };
        self.spend(1 + json.size(usize::MAX) / 16)?;
        Ok(json)
    }
}
