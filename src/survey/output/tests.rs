use super::csv::field;
use super::*;
use crate::report::StageId;
use crate::report::output::samples;
use crate::survey::Tally;
use crate::survey::tests::{definition, filled, record};

fn written(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

#[test]
fn no_cell_starts_a_formula() {
    for (text, safe) in [
        ("=1+1", "'=1+1"),
        ("\t\r +1", "'+1"),
        ("\x1b[0m-1", "'-1"),
        ("@scope/a@1.0.0", "'@scope/a@1.0.0"),
        ("＝1", "'＝1"),
        ("a; =1", "\"a; '=1\""),
        ("a\",=1\n=2", "\"a\"\",=1 =2\""),
        ("a-b 插件", "a-b 插件"),
    ] {
        assert_eq!(field(text), safe);
    }
}

#[test]
fn the_files_of_a_small_survey() {
    let path = tempfile::tempdir().unwrap();
    let records = [record("b", &samples::failed()), record("a", &samples::passed())];
    let survey = filled(path.path(), definition(&["a", "b", "c"]), &records).survey;
    let tally = Tally::of(&survey).unwrap();

    let lines = written(|out| json_lines(&survey, out));
    let read_back: Vec<crate::survey::Record> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(read_back, [records[1].clone(), records[0].clone()]);
    let table = written(|out| csv(&survey, out));
    assert!(
        table.contains("\r\nb,0.1.0,failed,'@acme/notes,1.2.0,uninstall,\"~/.dsh-notes/index.db, first"),
        "{table}"
    );
    assert!(table.ends_with("\r\nc,0.1.0,untested,,,,,,,,,\r\n"), "{table}");
    insta::assert_snapshot!(markdown(&survey.definition, &tally, Names::Shown), @r"
    # Survey

    3 sources on 1 host. Incomplete: no answer yet for 1 of 3.

    | Verdict | `0.1.0` |
    | --- | --- |
    | passed | 1 |
    | failed | 1 |
    | of these, broken | 0 |
    | of these, only leaves data | 1 |
    | unsupported | 0 |
    | invalid input | 0 |
    | infrastructure error | 0 |
    | untested | 1 |

    ## Plugins by finding code

    | Code | Severity | `0.1.0` | Meaning | Sources |
    | --- | --- | --- | --- | --- |
    | `residue.file` | error | 1 | A file outlives the plugin. | `b` |
    | `residue.temporary` | warning | 1 | A temporary file outlives the plugin. | `b` |
    ");
}

#[test]
fn a_plugins_text_stays_text_and_out_of_the_anonymous_summary() {
    let hostile = "secretive <script>|<!--rows-->\x1b[2J";
    let path = tempfile::tempdir().unwrap();
    let outcome = samples::failed_at(StageId::Register, hostile, hostile);
    let survey = filled(path.path(), definition(&[hostile]), &[record(hostile, &outcome)]).survey;
    let tally = Tally::of(&survey).unwrap();

    let page = written(|out| html(&survey, &tally, out));
    assert_eq!(page.matches("secretive &lt;script&gt;").count(), 3, "{page}");
    assert!(!page.contains("<script") && !page.contains('\x1b') && page.ends_with("</html>\n"));
    assert!(markdown(&survey.definition, &tally, Names::Shown).contains(r"`secretive <script>\|<!--rows-->`"));
    for text in [markdown(&survey.definition, &tally, Names::Omitted), terminal(&survey.definition, &tally)] {
        assert!(text.contains("residue.file") && !text.contains("secretive") && !text.contains("notes"), "{text}");
    }
}
