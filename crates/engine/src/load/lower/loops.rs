//! Compiling the macros that loop: `all`, `exists`, `exists_one`, `map` and `filter`.
//!
//! The parser has already rewritten each as a fold, which would copy its list at every turn if it
//! were run as it stands. The macro is recognised again from the fold's start value and step.

use cel::common::ast::{ComprehensionExpr, Expr as Ast, IdedExpr, LiteralValue, operators as op};

use super::{ANY_ITEM, Local, Lowered, Lowering, extended};
use crate::expr::{Loop, LoopKind, Tree};

/// What the author wrote inside a macro.
struct LoopMacro<'a> {
    kind: LoopKind,
    test: Option<&'a IdedExpr>,
    yields: Option<&'a IdedExpr>,
}

impl<'a> Lowering<'a> {
    /// Compiles the fold that the parser made of a macro.
    pub(super) fn comprehension(&mut self, fold: &'a ComprehensionExpr) -> Lowered {
        let Some(LoopMacro { kind, test, yields }) = recognise(fold) else {
            return self.fail("", "this kind of loop is not supported");
        };
        let over = self.lower(&fold.iter_range);
        self.locals.push(Local {
            name: &fold.iter_var,
            origin: extended(over.origin.clone(), ANY_ITEM),
        });
        let test = test.map(|test| self.tree(test));
        let yields = yields.map(|yields| self.tree(yields));
        self.locals.pop();

        // `filter` yields the items themselves, so its list still comes from the same argument.
        let is_filter = matches!(yields, Some(Tree::Local(0)));
        Lowered {
            tree: Tree::Loop(Box::new(Loop {
                kind,
                over: over.tree,
                test,
                yields,
            })),
            origin: if is_filter { over.origin } else { None },
        }
    }
}

fn recognise(fold: &ComprehensionExpr) -> Option<LoopMacro<'_>> {
    if fold.iter_var2.is_some() {
        return None;
    }
    let step = &fold.loop_step;
    let Ast::Literal(start) = &fold.accu_init.expr else {
        return recognise_collecting(step);
    };
    let (kind, test) = match start {
        // From `true`, by `so_far && test`.
        LiteralValue::Boolean(start) if *start.inner() => {
            (LoopKind::All, operands(step, op::LOGICAL_AND)?.last())
        }
        // From `false`, by `so_far || test`.
        LiteralValue::Boolean(_) => (LoopKind::Exists, operands(step, op::LOGICAL_OR)?.last()),
        // From 0, by `test ? so_far + 1 : so_far`.
        _ => (
            LoopKind::ExistsOne,
            operands(step, op::CONDITIONAL)?.first(),
        ),
    };
    Some(LoopMacro {
        kind,
        test,
        yields: None,
    })
}

/// `map` and `filter` go from `[]`, by `so_far + [yields]` or `test ? so_far + [yields] : so_far`.
fn recognise_collecting(step: &IdedExpr) -> Option<LoopMacro<'_>> {
    let (test, append) = match operands(step, op::CONDITIONAL) {
        Some([test, append, ..]) => (Some(test), append),
        _ => (None, step),
    };
    let Ast::List(appended) = &operands(append, op::ADD)?.last()?.expr else {
        return None;
    };
    Some(LoopMacro {
        kind: LoopKind::Collect,
        test,
        yields: appended.elements.first(),
    })
}

/// The operands of `ast`, if it is a use of `operator`.
fn operands<'a>(ast: &'a IdedExpr, operator: &str) -> Option<&'a [IdedExpr]> {
    match &ast.expr {
        Ast::Call(call) if call.func_name == operator => Some(&call.args),
        _ => None,
    }
}
