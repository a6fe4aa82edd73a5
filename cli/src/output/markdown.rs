//! A pull request comment. Text from the input goes only into code blocks, where nothing is markup or a mention.

/// GitHub refuses a comment of more than 65,536 characters.
const BUDGET: usize = 56_000;

#[derive(Default)]
pub struct Markdown(String);

impl Markdown {
    /// Markup of our own.
    pub fn paragraph(&mut self, text: &str) {
        self.0 += text;
        self.0 += "\n\n";
    }

    pub fn block(&mut self, language: &str, text: &str) {
        let room = BUDGET.saturating_sub(self.0.len());
        let shown = if text.len() <= room {
            text
        } else {
            text[..text.floor_char_boundary(room)].rsplit_once('\n').map_or("", |(whole, _)| whole)
        };
        let longest = shown.split(|c| c != '`').map(str::len).max().unwrap_or_default();
        let fence = "`".repeat(longest.max(2) + 1);
        self.paragraph(&format!("{fence}{language}\n{}\n{fence}", shown.trim_end()));
        let left_out = text.lines().count() - shown.lines().count();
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
