//! The exports of a module that could be, or carry, a plugin's `inject`.

use std::collections::HashMap;

use oxc_ast::ast::{
    AssignmentTarget, Class, ClassElement, Declaration, ExportDefaultDeclarationKind, Expression,
    ImportDeclarationSpecifier, Program, Statement,
};

use super::syntax::{argument, declaration, last_name, property, service_names};

/// How many aliases and wrappers are followed; `const a = b, b = a` must end.
const MAX_HOPS: usize = 8;

#[derive(Clone, Debug)]
pub enum Exported {
    Services(Vec<String>),
    Forwarded { specifier: String, name: String },
}

#[derive(Clone, Copy)]
enum Local<'n, 'a> {
    Value(&'n Expression<'a>),
    Class(&'n Class<'a>),
    Import { specifier: &'a str, name: &'a str },
}

#[derive(Default)]
struct TopLevel<'n, 'a> {
    locals: HashMap<&'a str, Local<'n, 'a>>,
    /// From `name.inject = value`.
    assigned_injects: HashMap<&'a str, &'n Expression<'a>>,
}

/// The named exports, and the specifiers of `export *`.
pub fn collect(program: &Program) -> (Vec<(String, Exported)>, Vec<String>) {
    let top = TopLevel::of(program);
    let (mut exports, mut stars) = (Vec::new(), Vec::new());
    let mut export = |name: &str, value: Option<Exported>| exports.extend(value.map(|value| (name.to_owned(), value)));
    for statement in &program.body {
        match statement {
            Statement::ExportDeclaration(exported) => {
                for (name, _) in declared(&exported.declaration) {
                    export(name, top.named(name, name == "inject", MAX_HOPS));
                }
            }
            Statement::ExportNamedDeclaration(list) => {
                for specifier in &list.specifiers {
                    let name = specifier.exported.name().as_str();
                    export(name, top.named(specifier.local.name().as_str(), name == "inject", MAX_HOPS));
                }
            }
            Statement::ExportFromDeclaration(list) => {
                for specifier in &list.specifiers {
                    let forwarded = forward(list.source.value.as_str(), specifier.local.name().as_str());
                    export(specifier.exported.name().as_str(), forwarded);
                }
            }
            Statement::ExportAllDeclaration(all) if all.exported.is_none() => stars.push(all.source.value.to_string()),
            Statement::ExportDefaultDeclaration(default) => export("default", top.default_export(&default.declaration)),
            _ => match member_assignment(statement) {
                Some(("exports", "inject", value)) => {
                    export("inject", top.evaluate(Local::Value(value), true, MAX_HOPS))
                }
                Some(("module", "exports", value) | ("exports", "default", value)) => {
                    export("default", top.evaluate(Local::Value(value), false, MAX_HOPS));
                }
                _ => {}
            },
        }
    }
    (exports, stars)
}

impl<'n, 'a> TopLevel<'n, 'a> {
    fn of(program: &'n Program<'a>) -> Self {
        let mut top = Self::default();
        for statement in &program.body {
            top.locals.extend(declaration(statement).into_iter().flat_map(declared));
            if let Some((owner, "inject", value)) = member_assignment(statement) {
                top.assigned_injects.insert(owner, value);
            }
            let Statement::ImportDeclaration(import) = statement else { continue };
            for imported in import.specifiers.iter().flatten() {
                let name = match imported {
                    ImportDeclarationSpecifier::ImportSpecifier(named) => named.imported.name().as_str(),
                    ImportDeclarationSpecifier::ImportDefaultSpecifier(_) => "default",
                    // A namespace used as a plugin brings its `inject`.
                    ImportDeclarationSpecifier::ImportNamespaceSpecifier(_) => "inject",
                };
                top.locals.insert(
                    imported.local().name.as_str(),
                    Local::Import { specifier: import.source.value.as_str(), name },
                );
            }
        }
        top
    }

    fn default_export(&self, default: &ExportDefaultDeclarationKind<'a>) -> Option<Exported> {
        match default {
            ExportDefaultDeclarationKind::ClassDeclaration(class) => {
                (self.evaluate(Local::Class(class), false, MAX_HOPS))
                    .or_else(|| self.named(class.id.as_ref()?.name.as_str(), false, MAX_HOPS))
            }
            ExportDefaultDeclarationKind::FunctionDeclaration(function) => {
                self.named(function.id.as_ref()?.name.as_str(), false, MAX_HOPS)
            }
            other => self.evaluate(Local::Value(other.as_expression()?), false, MAX_HOPS),
        }
    }

    fn named(&self, name: &str, is_inject: bool, hops: usize) -> Option<Exported> {
        match self.assigned_injects.get(name) {
            Some(value) => self.evaluate(Local::Value(value), true, hops),
            None => self.evaluate(*self.locals.get(name)?, is_inject, hops),
        }
    }

    /// `is_inject` tells a map of services from a plugin object.
    fn evaluate(&self, local: Local<'_, 'a>, is_inject: bool, hops: usize) -> Option<Exported> {
        let hops = hops.checked_sub(1)?;
        let value = match local {
            Local::Import { specifier, name } => return forward(specifier, name),
            Local::Class(class) => return self.evaluate(Local::Value(static_inject(class)?), true, hops),
            Local::Value(value) => value.get_inner_expression(),
        };
        match value {
            Expression::Identifier(alias) => self.named(alias.name.as_str(), is_inject, hops),
            Expression::ClassExpression(class) => self.evaluate(Local::Class(class), false, hops),
            Expression::ObjectExpression(plugin) if !is_inject => {
                self.evaluate(Local::Value(property(plugin, "inject")?), true, hops)
            }
            // A wrapper such as `Object.freeze`.
            Expression::CallExpression(call) => {
                self.evaluate(Local::Value(argument(&call.arguments, 0)?), is_inject, hops)
            }
            other => Some(service_names(other)).filter(|names| (1..=64).contains(&names.len())).map(Exported::Services),
        }
    }
}

fn forward(specifier: &str, name: &str) -> Option<Exported> {
    Some(Exported::Forwarded { specifier: specifier.to_owned(), name: name.to_owned() })
}

fn declared<'n, 'a>(declaration: &'n Declaration<'a>) -> Vec<(&'a str, Local<'n, 'a>)> {
    match declaration {
        Declaration::VariableDeclaration(variables) => (variables.declarations.iter())
            .filter_map(|it| Some((it.id.get_binding_identifier()?.name.as_str(), Local::Value(it.init.as_ref()?))))
            .collect(),
        Declaration::ClassDeclaration(class) => {
            class.id.iter().map(|id| (id.name.as_str(), Local::Class(class))).collect()
        }
        _ => Vec::new(),
    }
}

fn static_inject<'n, 'a>(class: &'n Class<'a>) -> Option<&'n Expression<'a>> {
    class.body.body.iter().find_map(|element| match element {
        ClassElement::PropertyDefinition(field) if field.r#static && field.key.is_specific_static_name("inject") => {
            field.value.as_ref()
        }
        _ => None,
    })
}

/// `owner.member = value`.
fn member_assignment<'n, 'a>(statement: &'n Statement<'a>) -> Option<(&'a str, &'a str, &'n Expression<'a>)> {
    let Statement::ExpressionStatement(statement) = statement else { return None };
    let Expression::AssignmentExpression(assignment) = &statement.expression else { return None };
    let AssignmentTarget::StaticMemberExpression(member) = &assignment.left else { return None };
    Some((last_name(&member.object)?, member.property.name.as_str(), &assignment.right))
}
