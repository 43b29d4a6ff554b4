//! The macros that loop.

use cel::common::ast::{ComprehensionExpr, Expr as Ast, IdedExpr, LiteralValue, operators as op};

use super::{Lowered, Lowering};
use crate::{
    expr::{Loop, LoopKind, Tree},
    json::Segment,
};

fn call_parts<'a>(ast: &'a IdedExpr, name: &str) -> Option<&'a [IdedExpr]> {
    if let Ast::Call(call) = &ast.expr {
        Some(call.args.as_slice()).filter(|_| call.func_name == name)
    } else {
        None
    }
}

impl<'a> Lowering<'a> {
    /// The parser has turned each macro into a fold. Its start and step tell which macro it was.
    pub(super) fn each(&mut self, each: &'a ComprehensionExpr) -> Option<Lowered> {
        let step = &each.loop_step;
        let guarded = call_parts(step, op::CONDITIONAL);
        let (kind, test, yields) = match &each.accu_init.expr {
            Ast::Literal(LiteralValue::Boolean(start)) if *start.inner() => (
                LoopKind::All,
                call_parts(step, op::LOGICAL_AND)?.last(),
                None,
            ),
            Ast::Literal(LiteralValue::Boolean(_)) => (
                LoopKind::Exists,
                call_parts(step, op::LOGICAL_OR)?.last(),
                None,
            ),
            Ast::Literal(_) => (LoopKind::ExistsOne, guarded?.first(), None),
            _ => {
                let append = call_parts(guarded.and_then(|it| it.get(1)).unwrap_or(step), op::ADD)?;
                let Ast::List(appended) = &append.last()?.expr else {
                    return None;
                };
                (
                    LoopKind::Collect,
                    guarded.and_then(<[_]>::first),
                    appended.elements.first(),
                )
            }
        };
        let (over, path) = self.lower(each.iter_var2.is_none().then_some(&each.iter_range)?);
        self.locals.push((
            &each.iter_var,
            path.clone()
                .map(|path| [path, vec![Segment::Index(0)]].concat()),
        ));
        let (test, yields) = (test.map(|it| self.tree(it)), yields.map(|it| self.tree(it)));
        self.locals.pop();
        let is_filter = matches!(yields, Some(Tree::Local(0)));
        Some((
            Tree::Loop(Box::new(Loop {
                kind,
                over,
                test,
                yields,
            })),
            path.filter(|_| is_filter),
        ))
    }
}
