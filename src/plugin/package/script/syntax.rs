//! Small questions about syntax trees.

use oxc_ast::ast::{Argument, Declaration, Expression, ObjectExpression, ObjectPropertyKind, Statement};

/// A string, or a template without substitutions.
pub fn literal<'a>(expression: &Expression<'a>) -> Option<&'a str> {
    match expression.get_inner_expression() {
        Expression::StringLiteral(string) => Some(string.value.as_str()),
        Expression::TemplateLiteral(template) => template.single_quasi().map(|text| text.as_str()),
        _ => None,
    }
}

pub fn argument<'n, 'a>(arguments: &'n [Argument<'a>], index: usize) -> Option<&'n Expression<'a>> {
    arguments.get(index)?.as_expression().map(Expression::get_inner_expression)
}

/// `name`, `object.name`, or the `(0, object.name)` that compilers write.
pub fn last_name<'a>(expression: &Expression<'a>) -> Option<&'a str> {
    let expression = match expression.get_inner_expression() {
        Expression::SequenceExpression(sequence) => sequence.expressions.last()?,
        other => other,
    };
    match expression {
        Expression::Identifier(identifier) => Some(identifier.name.as_str()),
        Expression::StaticMemberExpression(member) => Some(member.property.name.as_str()),
        _ => None,
    }
}

/// `import.meta.url`, `import.meta.filename` or `__filename`.
pub fn is_own_location(expression: &Expression) -> bool {
    match expression {
        Expression::StaticMemberExpression(member) => {
            matches!(member.object, Expression::ImportMeta(_))
                && matches!(member.property.name.as_str(), "url" | "filename")
        }
        other => other.is_specific_id("__filename"),
    }
}

/// What a statement declares, exported or not.
pub fn declaration<'n, 'a>(statement: &'n Statement<'a>) -> Option<&'n Declaration<'a>> {
    match statement {
        Statement::ExportDeclaration(export) => Some(&export.declaration),
        other => other.as_declaration(),
    }
}

pub fn properties<'n, 'a>(object: &'n ObjectExpression<'a>) -> impl Iterator<Item = (String, &'n Expression<'a>)> {
    object.properties.iter().filter_map(|property| match property {
        ObjectPropertyKind::ObjectProperty(property) => {
            Some((property.key.static_name()?.into_owned(), &property.value))
        }
        ObjectPropertyKind::SpreadProperty(_) => None,
    })
}

pub fn property<'n, 'a>(object: &'n ObjectExpression<'a>, name: &str) -> Option<&'n Expression<'a>> {
    properties(object).find(|(key, _)| key == name).map(|(_, value)| value)
}

/// The required services in an `inject` value: a list, a map by name, or `{ required, optional }`.
pub fn service_names(inject: &Expression) -> Vec<String> {
    let listed = |list: &Expression| match list.get_inner_expression() {
        Expression::ArrayExpression(array) => {
            array.elements.iter().filter_map(|element| literal(element.as_expression()?)).map(str::to_owned).collect()
        }
        _ => Vec::new(),
    };
    let is_false = |flag: &Expression| match flag {
        Expression::BooleanLiteral(flag) => !flag.value,
        // A minifier's `!1`.
        Expression::UnaryExpression(negation) => negation.argument.is_number_value(1.0),
        _ => false,
    };
    let Expression::ObjectExpression(object) = inject.get_inner_expression() else { return listed(inject) };
    properties(object)
        .flat_map(|(name, options)| match (name.as_str(), options) {
            ("required", _) => listed(options),
            ("optional", _) => Vec::new(),
            (_, Expression::ObjectExpression(options)) if property(options, "required").is_some_and(is_false) => {
                Vec::new()
            }
            _ if is_false(options) => Vec::new(),
            _ => vec![name],
        })
        .collect()
}
