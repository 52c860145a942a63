//! What one JavaScript or TypeScript file refers to and exports.

mod cost;
mod exports;
mod references;
mod statements;
mod syntax;

use std::sync::LazyLock;

use oxc_allocator::Allocator;
use oxc_parser::{ParseOptions, Parser};
use oxc_span::{GetSpan, SourceType};
use regex::Regex;

use crate::plugin::paths;
use crate::support::text::newlines;
pub use exports::Exported;
pub use statements::statement_starts;

pub const MAX_SOURCE_BYTES: u64 = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Module,
    CommonJs,
    /// No `type` in package.json: Node goes by the syntax.
    Detected,
    TypeScript,
    Tsx,
}

#[derive(Debug, Default)]
pub struct Script {
    pub references: Vec<Reference>,
    pub syntax_error: Option<SyntaxError>,
    /// The line of an `import` or `export` in a file that Node must load as CommonJS.
    pub misplaced_module_syntax: Option<usize>,
    pub exports: Vec<(String, Exported)>,
    pub star_exports: Vec<String>,
    pub nested_injects: Vec<String>,
}

#[derive(Debug)]
pub struct Reference {
    pub specifier: String,
    pub line: usize,
    pub usage: Usage,
    /// The code copes with its absence, or may never need it.
    pub is_optional: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Usage {
    Import,
    Require,
    /// Spawned, or given to a Worker.
    Run,
    Read,
    /// Written, removed or tested for, so it need not be shipped.
    Manage,
}

#[derive(Debug)]
pub struct SyntaxError {
    pub line: usize,
    pub reason: String,
    pub is_certain: bool,
}

impl Script {
    pub fn parse(path: &str, source: &str, format: Format) -> Self {
        let is_for_node = match source.strip_prefix("#!").and_then(|rest| rest.lines().next()) {
            Some(interpreter) => interpreter.contains("node") && !interpreter.contains("ts"),
            None => !paths::extension(path).is_empty(),
        };
        if !is_for_node {
            return Self::default();
        }
        let parsed = cost::on_safe_stack(source, || Self::parse_in_any_goal(source, format));
        let mut script = parsed.unwrap_or_else(|| Self { references: leading_imports(source), ..Self::default() });
        script.references.shrink_to_fit();
        script
    }

    /// A syntax error is certain only if the file is neither a valid module nor a valid script.
    fn parse_in_any_goal(source: &str, format: Format) -> Self {
        let (likely, other) = match format {
            Format::Module => (SourceType::mjs(), SourceType::cjs()),
            Format::CommonJs => (SourceType::cjs(), SourceType::mjs()),
            Format::Detected => (SourceType::unambiguous(), SourceType::cjs()),
            Format::TypeScript => (SourceType::ts(), SourceType::tsx()),
            Format::Tsx => (SourceType::tsx(), SourceType::ts()),
        };
        let lines = Lines::of(source);
        let parse = |goal| Self::parse_as(source, goal, format, &lines);
        parse(likely).unwrap_or_else(|error| {
            let retried = parse(other).or_else(|error| match format {
                Format::Detected => parse(SourceType::mjs()),
                _ => Err(error),
            });
            // Whatever loads TypeScript has a dialect of its own.
            let is_certain = !matches!(format, Format::TypeScript | Format::Tsx);
            retried
                .unwrap_or_else(|_| Self { syntax_error: Some(SyntaxError { is_certain, ..error }), ..Self::default() })
        })
    }

    fn parse_as(source: &str, goal: SourceType, format: Format, lines: &Lines) -> Result<Self, SyntaxError> {
        let allocator = Allocator::default();
        let options = ParseOptions {
            allow_return_outside_function: !goal.is_module(),
            preserve_parens: false,
            ..ParseOptions::default()
        };
        let parsed = Parser::new(&allocator, source, goal).with_options(options).parse();
        if let Some(error) = parsed.diagnostics.first() {
            let line = lines.at(error.labels.first().map_or(0, |label| label.offset()));
            return Err(SyntaxError { line, reason: error.message.to_string(), is_certain: false });
        }
        let program = &parsed.program;
        let module_syntax = program.body.iter().find(|statement| statement.is_module_declaration());
        let (references, nested_injects) = references::collect(program, lines);
        let (exports, star_exports) = exports::collect(program);
        Ok(Self {
            references,
            syntax_error: None,
            misplaced_module_syntax: module_syntax
                .filter(|_| format == Format::CommonJs)
                .map(|it| lines.at(it.span().start)),
            exports,
            star_exports,
            nested_injects,
        })
    }
}

/// The imports at the top of a file too costly to parse, which is where bundlers put them.
fn leading_imports(source: &str) -> Vec<Reference> {
    static IMPORT: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let gap = r"(?:[[:space:];]|(?://|#!)[^\n]*\n|/\*(?:[^*]|\*+[^*/])*\*+/)*";
        Regex::new(&format!(r#"\A{gap}import(?:[[:word:][:space:]$*,{{}}]+from)? *["']([^"'\\\n]+)["']"#)).ok()
    });
    let mut references = Vec::new();
    let (mut rest, mut line) = (source, 1);
    while let Some((whole, [specifier])) = IMPORT.as_ref().and_then(|it| it.captures(rest)).map(|it| it.extract()) {
        line += whole.matches('\n').count();
        if !whole.contains("import type ") {
            references.push(Reference {
                specifier: specifier.to_owned(),
                line,
                usage: Usage::Import,
                is_optional: false,
            });
        }
        rest = rest.get(whole.len()..).unwrap_or_default();
    }
    references
}

/// Turns offsets into line numbers, from a count kept for every block of the source.
struct Lines<'a> {
    source: &'a [u8],
    first_line_of_block: Vec<usize>,
}

impl<'a> Lines<'a> {
    const BLOCK: usize = 256;

    fn of(source: &'a str) -> Self {
        let source = source.as_bytes();
        let mut first_line_of_block = vec![1];
        first_line_of_block.extend(source.chunks(Self::BLOCK).scan(1, |line, block| {
            *line += newlines(block);
            Some(*line)
        }));
        Self { source, first_line_of_block }
    }

    fn at(&self, offset: u32) -> usize {
        let offset = (offset as usize).min(self.source.len());
        let block = offset / Self::BLOCK;
        self.first_line_of_block.get(block).unwrap_or(&1)
            + self.source.get(block * Self::BLOCK..offset).map_or(0, newlines)
    }
}
