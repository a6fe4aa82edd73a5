//! One run of a renderer: with a clean environment, a deadline, and a cap on what it prints.

use std::{
    env,
    ffi::OsString,
    io,
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    process::{ExitStatus, Stdio},
};

use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::Command,
};

use super::{Flags, Stage};
use crate::input::{File, Reader, Refusal};

const MOST_ERROR_BYTES: u64 = 64 << 10;
const LONGEST_MESSAGE: usize = 1000;
/// What fetching may need, and nothing that identifies the user.
const FOR_THE_NETWORK: [&str; 8] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
];
/// Where a message starts to quote a Secret's data.
const SIGNS_OF_DATA: [&str; 5] = ["stringData", "data:", "\"data\"", "literal source", "literal sources"];

pub struct Program {
    pub name: &'static str,
    path: PathBuf,
}

enum Stop {
    TooLong,
    Failed(io::Error),
}

impl Program {
    pub fn find(name: &'static str) -> Option<Self> {
        let is_program =
            |it: &PathBuf| it.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
        Some(Self { name, path: search_path().into_iter().map(|folder| folder.join(name)).find(is_program)? })
    }

    /// What it printed for `subject`, or why it failed.
    pub fn run(
        &self,
        arguments: &[OsString],
        subject: &str,
        (stage, flags): (&Stage, &Flags),
        reader: &mut Reader,
    ) -> Result<Result<File, String>, Refusal> {
        let mut command = Command::new(&self.path);
        command.args(arguments).current_dir(stage.home()).stdin(Stdio::null()).kill_on_drop(true);
        command.env_clear().env("PATH", env::join_paths(search_path()).unwrap_or_default());
        command.envs(["HOME", "TMPDIR"].map(|name| (name, stage.home()))).env("GIT_TERMINAL_PROMPT", "0");
        if flags.allow_remote {
            command.env("GIT_ALLOW_PROTOCOL", "https:http:ssh:git");
            command.envs(FOR_THE_NETWORK.iter().filter_map(|name| Some((name, env::var_os(name)?))));
        } else {
            // In case a URL has escaped inspection. Nothing can listen on port 0.
            command.env("GIT_ALLOW_PROTOCOL", "none");
            command.envs(["HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, "http://127.0.0.1:0")));
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let run = async { tokio::time::timeout(flags.render_timeout, output(command, reader.bytes)).await };
        let (name, deadline) = (self.name, humantime::format_duration(flags.render_timeout));
        Ok(Err(match runtime.map_err(Refusal::Staging)?.block_on(run) {
            Ok(Ok((status, output, _))) if status.success() => {
                reader.spend(subject, output.len())?;
                return Ok(File::decode(subject.into(), output)
                    .map_err(|it| format!("{name}'s output for {subject}: {}", it.cause)));
            }
            Ok(Ok((status, _, errors))) => {
                format!(
                    "{name} fails on {subject} ({status}): {}",
                    stage.unstaged(&String::from_utf8_lossy(&errors))
                )
            }
            Ok(Err(Stop::TooLong)) => return Err(Refusal::Bytes(format!("{name}'s output for {subject}"))),
            Ok(Err(Stop::Failed(error))) => format!("{name} cannot be run ({error})"),
            Err(_) => {
                format!("{name} has not rendered {subject} after {deadline}, which is --render-timeout")
            }
        }))
    }
}

/// A renderer's message, on one line and without a Secret's data.
pub fn brief(message: &str) -> String {
    let lines = message.lines().map(str::trim);
    let lines = lines.filter(|line| {
        !line.is_empty() && !line.starts_with("# Warning") && !line.starts_with("Use --debug")
    });
    let mut text =
        lines.collect::<Vec<_>>().join(" ").replace("): Error: ", "): ").replace("): error: ", "): ");
    let starts_a_word = |at: &usize| !text[..*at].ends_with(char::is_alphabetic);
    let signs = SIGNS_OF_DATA
        .iter()
        .flat_map(|sign| text.match_indices(sign).map(|(at, _)| at))
        .filter(starts_a_word);
    if let Some(at) = signs.min() {
        text.replace_range(at.., "(the rest may be secret)");
    }
    if text.len() > LONGEST_MESSAGE {
        // The cause comes last.
        let cut = text.floor_char_boundary(LONGEST_MESSAGE / 4)
            ..text.floor_char_boundary(text.len() - LONGEST_MESSAGE * 3 / 4);
        text.replace_range(cut, " ... ");
    }
    text
}

/// A relative entry would let the repository bring its own renderer.
fn search_path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).filter(|it| it.is_absolute()).collect()
}

async fn output(mut command: Command, most: usize) -> Result<(ExitStatus, Vec<u8>, Vec<u8>), Stop> {
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(Stop::Failed)?;
    let (mut stdout, mut stderr) = (child.stdout.take(), child.stderr.take());
    let output = async {
        let bytes = start_of(stdout.as_mut(), most as u64 + 1).await?;
        if bytes.len() > most { Err(Stop::TooLong) } else { Ok(bytes) }
    };
    let errors = async {
        let start = start_of(stderr.as_mut(), MOST_ERROR_BYTES).await?;
        while !start_of(stderr.as_mut(), MOST_ERROR_BYTES).await?.is_empty() {}
        Ok(start)
    };
    let (output, errors) = tokio::try_join!(output, errors)?;
    Ok((child.wait().await.map_err(Stop::Failed)?, output, errors))
}

async fn start_of(pipe: Option<impl AsyncRead + Unpin>, most: u64) -> Result<Vec<u8>, Stop> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(most).read_to_end(&mut bytes).await.map_err(Stop::Failed)?;
    }
    Ok(bytes)
}
