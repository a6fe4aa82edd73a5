//! A pull request comment. Text from the input goes only into code blocks, where nothing is markup or a mention.

/// GitHub refuses a comment of more than 65,536 characters.
/// The rest is for the headings, of which there are few.
const BUDGET: usize = 56_000;
/// So that one value cannot crowd out the others, nor need a long fence.
const LONGEST_LINE: usize = 2_000;

#[derive(Default)]
pub struct Markdown(String);

impl Markdown {
    /// Markup of our own.
    pub fn paragraph(&mut self, text: &str) {
        self.0 += text;
        self.0 += "\n\n";
    }

    pub fn block(&mut self, language: &str, text: &str) {
        let (mut shown, mut longest, mut lines) = (String::new(), 2, text.lines().peekable());
        while let Some(line) = lines.peek() {
            let cut = &line[..line.floor_char_boundary(LONGEST_LINE)];
            let run = cut.split(|c| c != '`').map(str::len).fold(longest, usize::max);
            if self.0.len() + shown.len() + cut.len() + 2 * run > BUDGET {
                break;
            }
            shown.extend([cut, if cut.len() < line.len() { "...\n" } else { "\n" }]);
            longest = run;
            lines.next();
        }
        let fence = "`".repeat(longest + 1);
        self.paragraph(&format!("{fence}{language}\n{}\n{fence}", shown.trim_end()));
        let left_out = lines.count();
        if left_out > 0 {
            self.paragraph(&format!(
                "{left_out} more lines do not fit in a comment; `--output text` has them."
            ));
        }
    }

    /// A block that is closed until it is clicked.
    pub fn folded(&mut self, summary: &str, language: &str, text: &str) {
        self.paragraph(&format!("<details><summary>{summary}</summary>"));
        self.block(language, text);
        self.paragraph("</details>");
    }

    pub fn finish(self) -> String {
        format!("{}\n", self.0.trim_end())
    }
}
