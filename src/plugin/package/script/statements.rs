//! Where the statements of a script start, for coverage.

use oxc_allocator::Allocator;
use oxc_ast::ast::{ArrowFunctionExpression, Statement, VariableDeclarator};
use oxc_ast_visit::{Visit, walk};
use oxc_parser::{ParseOptions, Parser};
use oxc_span::{GetSpan, SourceType};

use super::cost;

/// Byte offsets, in order. `None` if the script cannot be parsed.
pub fn statement_starts(source: &str) -> Option<Vec<usize>> {
    let parse = |goal: SourceType| {
        let (allocator, mut starts) = (Allocator::default(), Starts(Vec::new()));
        let options = ParseOptions { allow_return_outside_function: true, ..ParseOptions::default() };
        let parsed = Parser::new(&allocator, source, goal).with_options(options).parse();
        starts.visit_program(&parsed.program);
        starts.0.sort_unstable();
        parsed.diagnostics.is_empty().then_some(starts.0)
    };
    cost::on_safe_stack(source, || parse(SourceType::unambiguous()).or_else(|| parse(SourceType::ts()))).flatten()
}

/// A declaration of a function, a class or an import does nothing, so it is not among them.
struct Starts(Vec<usize>);

impl<'a> Visit<'a> for Starts {
    fn visit_statement(&mut self, statement: &Statement<'a>) {
        let is_idle = statement.is_declaration()
            || statement.is_module_declaration()
            || matches!(statement, Statement::BlockStatement(_) | Statement::EmptyStatement(_));
        self.0.extend((!is_idle).then(|| statement.span().start as usize));
        walk::walk_statement(self, statement);
    }

    fn visit_variable_declarator(&mut self, declarator: &VariableDeclarator<'a>) {
        self.0.extend(declarator.init.as_ref().map(|_| declarator.span.start as usize));
        walk::walk_variable_declarator(self, declarator);
    }

    fn visit_arrow_function_expression(&mut self, arrow: &ArrowFunctionExpression<'a>) {
        self.0.extend(arrow.get_expression().map(|body| body.without_parentheses().span().start as usize));
        walk::walk_arrow_function_expression(self, arrow);
    }
}
