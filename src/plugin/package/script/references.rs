//! Finds the modules and files that a script refers to.

use std::collections::HashMap;

use oxc_ast::ast::*;
use oxc_ast_visit::{Visit, walk};
use oxc_span::{GetSpan, Span};

use super::syntax::{argument, declaration, is_own_location, last_name, literal, service_names};
use super::{Lines, Reference, Usage};
use crate::plugin::paths;

/// Long operator chains nest this deep without any bracket; what lies below is not worth the stack.
const MAX_EXPRESSION_DEPTH: usize = 2_000;
const READERS: [&str; 2] = ["readFile", "createReadStream"];
const RUNNERS: [&str; 4] = ["spawn", "fork", "execFile", "Worker"];
const MANAGERS: [&str; 14] = [
    "writeFile",
    "appendFile",
    "createWriteStream",
    "mkdir",
    "rename",
    "copyFile",
    "cp",
    "unlink",
    "rm",
    "open",
    "exists",
    "access",
    "stat",
    "lstat",
];
const PROGRAM_EXTENSIONS: [&str; 6] = ["js", "mjs", "cjs", "py", "sh", "ps1"];
/// A branch on one of these looks before it leaps, or is not meant for users.
const GUARD_WORDS: [&str; 7] = ["exist", "development", "isdev", ".dev", "meta.hot", "meta.vitest", "typeof require"];

/// The references, and the services of nested `inject` calls.
pub fn collect(program: &Program, lines: &Lines) -> (Vec<Reference>, Vec<String>) {
    let mut collector = Collector {
        source: program.source_text,
        lines,
        is_module: program.body.iter().any(Statement::is_module_declaration),
        imported_names: imported_names(program),
        bindings: HashMap::new(),
        scopes: Vec::new(),
        guards: 0,
        depth: 0,
        references: Vec::new(),
        spare_mentions: HashMap::new(),
        nested_injects: Vec::new(),
    };
    collector.visit_program(program);
    for reference in collector.references.iter_mut().filter(|reference| reference.usage == Usage::Read) {
        // A path that also goes where we cannot follow may be written there.
        reference.is_optional |= collector.spare_mentions.get(&*reference.specifier).is_some_and(|count| *count > 0);
    }
    (collector.references, collector.nested_injects)
}

/// The original names of renamed imports, which a minifier leaves nowhere else.
fn imported_names<'a>(program: &Program<'a>) -> HashMap<&'a str, &'a str> {
    let mut names = HashMap::new();
    for statement in &program.body {
        let Statement::ImportDeclaration(import) = statement else { continue };
        for specifier in import.specifiers.iter().flatten() {
            if let ImportDeclarationSpecifier::ImportSpecifier(named) = specifier {
                names.insert(named.local.name.as_str(), named.imported.name().as_str());
            }
        }
    }
    names
}

#[derive(Clone, Copy)]
enum Binding<'a> {
    NodeRequire,
    /// The result of `new URL(specifier, import.meta.url)`.
    File(&'a str),
    Other,
}

struct Collector<'a, 'l> {
    source: &'a str,
    lines: &'l Lines<'l>,
    is_module: bool,
    imported_names: HashMap<&'a str, &'a str>,
    /// Innermost last. Only names that matter, and those that shadow them, are tracked.
    bindings: HashMap<&'a str, Vec<Binding<'a>>>,
    scopes: Vec<Vec<&'a str>>,
    guards: usize,
    depth: usize,
    references: Vec<Reference>,
    /// By file: how often its variable is mentioned, less the uses that were understood.
    spare_mentions: HashMap<&'a str, isize>,
    nested_injects: Vec<String>,
}

impl<'a> Collector<'a, '_> {
    fn refer(&mut self, specifier: &str, span: Span, usage: Usage) {
        let (line, is_optional) = (self.lines.at(span.start), self.guards > 0);
        self.references.push(Reference { specifier: specifier.to_owned(), line, usage, is_optional });
    }

    fn guarded_if(&mut self, is_guarded: bool, visit: impl FnOnce(&mut Self)) {
        self.guards += usize::from(is_guarded);
        visit(self);
        self.guards -= usize::from(is_guarded);
    }

    fn is_guard(&self, test: &Expression) -> bool {
        let text =
            self.source.get(test.span().start as usize..test.span().end as usize).filter(|text| text.len() < 200);
        text.map(str::to_ascii_lowercase).is_some_and(|text| GUARD_WORDS.iter().any(|word| text.contains(word)))
    }

    fn bind(&mut self, name: &'a str, binding: Binding<'a>) {
        if !matches!(binding, Binding::Other) || name == "require" || self.bindings.contains_key(name) {
            self.bindings.entry(name).or_default().push(binding);
            self.scopes.last_mut().into_iter().for_each(|scope| scope.push(name));
        }
    }

    fn binding(&self, name: &str) -> Option<Binding<'a>> {
        self.bindings.get(name)?.last().copied()
    }

    fn declare(&mut self, declaration: &Declaration<'a>) {
        let Declaration::VariableDeclaration(variables) = declaration else {
            return declaration.id().into_iter().for_each(|id| self.bind(id.name.as_str(), Binding::Other));
        };
        for variable in &variables.declarations {
            let binding = match &variable.init {
                Some(value) if self.creates_require(value) => Binding::NodeRequire,
                Some(value) if variable.id.is_binding_identifier() => {
                    self.file_in(value).map_or(Binding::Other, |(file, _)| Binding::File(file))
                }
                _ => Binding::Other,
            };
            variable.id.get_binding_identifiers().iter().for_each(|id| self.bind(id.name.as_str(), binding));
        }
    }

    fn callee_name(&self, callee: &Expression<'a>) -> &'a str {
        let name = last_name(callee).unwrap_or_default();
        let name = self.imported_names.get(name).filter(|_| callee.is_identifier_reference()).unwrap_or(&name);
        name.strip_suffix("Sync").unwrap_or(name)
    }

    fn creates_require(&self, value: &Expression<'a>) -> bool {
        matches!(value.get_inner_expression(), Expression::CallExpression(call)
            if self.callee_name(&call.callee) == "createRequire" && argument(&call.arguments, 0).is_some_and(is_own_location))
    }

    fn is_node_require(&self, callee: &Expression<'a>) -> bool {
        let Expression::Identifier(identifier) = callee else { return self.creates_require(callee) };
        match self.binding(identifier.name.as_str()) {
            Some(binding) => matches!(binding, Binding::NodeRequire),
            None => identifier.name == "require" && !self.is_module,
        }
    }

    /// The file beside this script that an expression names, and whether it does so through a variable.
    fn file_in(&self, mut expression: &Expression<'a>) -> Option<(&'a str, bool)> {
        loop {
            expression = match expression.get_inner_expression() {
                Expression::CallExpression(call) if self.callee_name(&call.callee) == "fileURLToPath" => {
                    argument(&call.arguments, 0)?
                }
                Expression::StaticMemberExpression(member)
                    if matches!(member.property.name.as_str(), "href" | "pathname") =>
                {
                    &member.object
                }
                Expression::Identifier(variable) => {
                    let Binding::File(file) = self.binding(variable.name.as_str())? else { return None };
                    return Some((file, true));
                }
                Expression::NewExpression(url) if last_name(&url.callee) == Some("URL") => {
                    let file = literal(argument(&url.arguments, 0)?)?;
                    let is_relative = !file.is_empty() && !file.starts_with('/') && !file.contains(':');
                    return (is_relative && is_own_location(argument(&url.arguments, 1)?)).then_some((file, false));
                }
                _ => return None,
            };
        }
    }

    fn use_file(&mut self, expression: &Expression<'a>, usage: Usage) {
        if let Some((file, is_variable)) = self.file_in(expression) {
            *self.spare_mentions.entry(file).or_default() -= isize::from(is_variable);
            self.refer(file, expression.span(), usage);
        }
    }

    fn note_file_arguments(&mut self, callee: &Expression<'a>, arguments: &[Argument<'a>]) {
        let name = self.callee_name(callee);
        let Some(first) = argument(arguments, 0) else { return };
        if READERS.contains(&name) {
            self.use_file(first, Usage::Read);
        } else if MANAGERS.contains(&name) {
            arguments.iter().filter_map(Argument::as_expression).for_each(|path| self.use_file(path, Usage::Manage));
        } else if RUNNERS.contains(&name) {
            self.use_file(first, Usage::Run);
            // An interpreter's program is the first argument that is not an option; later ones may be outputs.
            if let Some(Expression::ArrayExpression(list)) = argument(arguments, 1) {
                let mut words = list.elements.iter().filter_map(ArrayExpressionElement::as_expression);
                let program = words.find(|word| !literal(word).is_some_and(|text| text.starts_with('-')));
                let is_program = |(file, _): (&str, bool)| PROGRAM_EXTENSIONS.contains(&paths::extension(file));
                if let Some(program) = program.filter(|word| self.file_in(word).is_some_and(is_program)) {
                    self.use_file(program, Usage::Run);
                }
            }
        }
    }
}

impl<'a> Visit<'a> for Collector<'a, '_> {
    fn enter_node(&mut self, kind: oxc_ast::AstKind<'a>) {
        use oxc_ast::AstKind as Node;
        let (parameters, statements) = match kind {
            Node::Function(function) => (Some(&function.params), None),
            Node::ArrowFunctionExpression(function) => (Some(&function.params), None),
            Node::Program(program) => (None, Some(&program.body)),
            Node::FunctionBody(body) => (None, Some(&body.statements)),
            Node::BlockStatement(block) => (None, Some(&block.body)),
            _ => return,
        };
        self.scopes.push(Vec::new());
        for parameter in parameters.iter().flat_map(|parameters| &parameters.items) {
            parameter
                .pattern
                .get_binding_identifiers()
                .iter()
                .for_each(|id| self.bind(id.name.as_str(), Binding::Other));
        }
        statements.into_iter().flatten().filter_map(declaration).for_each(|declared| self.declare(declared));
    }

    fn leave_node(&mut self, kind: oxc_ast::AstKind<'a>) {
        use oxc_ast::AstKind as Node;
        if kind.is_function_like() || matches!(kind, Node::Program(_) | Node::FunctionBody(_) | Node::BlockStatement(_))
        {
            for name in self.scopes.pop().unwrap_or_default() {
                self.bindings.get_mut(name).and_then(Vec::pop);
            }
        }
    }

    fn visit_expression(&mut self, expression: &Expression<'a>) {
        if self.depth < MAX_EXPRESSION_DEPTH {
            self.depth += 1;
            walk::walk_expression(self, expression);
            self.depth -= 1;
        }
    }

    fn visit_identifier_reference(&mut self, variable: &IdentifierReference<'a>) {
        if let Some(Binding::File(file)) = self.binding(variable.name.as_str()) {
            *self.spare_mentions.entry(file).or_default() += 1;
        }
    }

    fn visit_import_declaration(&mut self, import: &ImportDeclaration<'a>) {
        let is_type = |specifier: &ImportDeclarationSpecifier| matches!(specifier, ImportDeclarationSpecifier::ImportSpecifier(named) if named.import_kind.is_type());
        let has_only_types = import.specifiers.as_ref().is_some_and(|all| !all.is_empty() && all.iter().all(is_type));
        if !import.import_kind.is_type() && !has_only_types {
            self.refer(import.source.value.as_str(), import.source.span, Usage::Import);
        }
    }

    fn visit_export_from_declaration(&mut self, export: &ExportFromDeclaration<'a>) {
        let has_only_types =
            !export.specifiers.is_empty() && export.specifiers.iter().all(|it| it.export_kind.is_type());
        if !export.export_kind.is_type() && !has_only_types {
            self.refer(export.source.value.as_str(), export.source.span, Usage::Import);
        }
    }

    fn visit_export_all_declaration(&mut self, export: &ExportAllDeclaration<'a>) {
        if !export.export_kind.is_type() {
            self.refer(export.source.value.as_str(), export.source.span, Usage::Import);
        }
    }

    fn visit_import_expression(&mut self, import: &ImportExpression<'a>) {
        match literal(&import.source) {
            Some(specifier) => self.refer(specifier, import.span, Usage::Import),
            None => self.use_file(&import.source, Usage::Run),
        }
        walk::walk_import_expression(self, import);
    }

    fn visit_new_expression(&mut self, new: &NewExpression<'a>) {
        self.note_file_arguments(&new.callee, &new.arguments);
        walk::walk_new_expression(self, new);
    }

    fn visit_call_expression(&mut self, call: &CallExpression<'a>) {
        let (name, first) = (self.callee_name(&call.callee), argument(&call.arguments, 0));
        if let Some(specifier) = first.and_then(literal).filter(|_| self.is_node_require(&call.callee)) {
            self.refer(specifier, call.span, Usage::Require);
        } else if name == "inject" && call.callee.is_member_expression() && call.arguments.len() > 1 {
            self.nested_injects.extend(first.map(service_names).unwrap_or_default());
        }
        self.note_file_arguments(&call.callee, &call.arguments);
        let handles_rejection = name == "catch" || (name == "then" && call.arguments.len() > 1);
        self.guarded_if(handles_rejection, |this| this.visit_expression(&call.callee));
        self.guarded_if(matches!(name, "allSettled" | "any"), |this| this.visit_arguments(&call.arguments));
    }

    fn visit_try_statement(&mut self, statement: &TryStatement<'a>) {
        self.guarded_if(statement.handler.is_some(), |this| this.visit_block_statement(&statement.block));
        statement.handler.iter().for_each(|handler| self.visit_catch_clause(handler));
        statement.finalizer.iter().for_each(|finalizer| self.visit_block_statement(finalizer));
    }

    fn visit_if_statement(&mut self, branch: &IfStatement<'a>) {
        self.guarded_if(self.is_guard(&branch.test), |this| walk::walk_if_statement(this, branch));
    }

    fn visit_conditional_expression(&mut self, branch: &ConditionalExpression<'a>) {
        self.guarded_if(self.is_guard(&branch.test), |this| walk::walk_conditional_expression(this, branch));
    }

    fn visit_logical_expression(&mut self, branch: &LogicalExpression<'a>) {
        self.guarded_if(self.is_guard(&branch.left), |this| walk::walk_logical_expression(this, branch));
    }
}
