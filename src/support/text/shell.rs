//! Writes commands that can be pasted into a shell.

use super::{ends_in_command_prefix, inline};

/// The words as one line of POSIX shell. Printing it is safe, so no later escaping has to change its meaning.
pub fn shell_command(words: &[String]) -> String {
    let quoted = words.iter().enumerate().map(|(index, word)| {
        // Left bare, a first word could read as an assignment, or as a workflow command.
        let misleads = index == 0 && (word.contains('=') || word.starts_with(':'));
        if is_bare(word) && !misleads { word.clone() } else { quote(word) }
    });
    quoted.collect::<Vec<_>>().join(" ")
}

fn is_bare(word: &str) -> bool {
    // zsh expands a leading `=`.
    !word.is_empty()
        && !word.starts_with('=')
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "@%+=:,./_-".contains(c))
}

fn quote(word: &str) -> String {
    let needs_escapes = word.chars().any(is_unprintable);
    let open = if needs_escapes { "$'" } else { "'" };
    let mut quoted = String::from(open);
    for c in word.chars() {
        match c {
            '[' if ends_in_command_prefix(&quoted) => quoted.push_str(&format!("'{open}[")),
            '\'' if !needs_escapes => quoted.push_str(r"'\''"),
            '\'' | '\\' if needs_escapes => quoted.extend(['\\', c]),
            '\n' => quoted.push_str(r"\n"),
            '\t' => quoted.push_str(r"\t"),
            // Octal, because `\x` may swallow the digits after it and `\u` depends on the locale.
            _ if is_unprintable(c) => quoted.extend(c.to_string().bytes().map(|byte| format!("\\{byte:03o}"))),
            _ => quoted.push(c),
        }
    }
    quoted + "'"
}

fn is_unprintable(c: char) -> bool {
    c.is_control() || (!c.is_ascii() && inline(&c.to_string()) != c.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_words_that_need_it_are_quoted() {
        let words = ["dsh-test", "@a/b@1.0.0", "--dsh=1", "", "我的 插件", "it's", "~", "a\n'\x1b1", "##[error]"];
        insta::assert_snapshot!(shell_command(&words.map(String::from)), @r"dsh-test @a/b@1.0.0 --dsh=1 '' '我的 插件' 'it'\''s' '~' $'a\n\'\0331' '##''[error]'");
    }

    #[test]
    fn a_first_word_stays_a_command() {
        assert_eq!(shell_command(&["A=b".into()]), "'A=b'");
        assert_eq!(shell_command(&["::error::a".into()]), "'::error::a'");
    }

    #[cfg(unix)]
    #[test]
    fn bash_reads_the_words_back() {
        let words = ["", "a b", "it's", "$HOME `id` *", "\\n\n\t\r'\x1b7", "\u{202e}é\u{2028}", "##vso[a]", "\n##[b]"];
        let line = shell_command(&words.map(String::from));
        assert_eq!(super::super::plain_lines(&line), line);
        let output = std::process::Command::new("bash").args(["-c", &format!(r"printf '%s\0' {line}")]).output();
        let printed = String::from_utf8(output.unwrap().stdout).unwrap();
        assert_eq!(printed.split_terminator('\0').collect::<Vec<_>>(), words);
    }
}
