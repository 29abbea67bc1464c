//! Which of the shared options each command's help shows. All commands accept all of them, so that
//! a script can give one list of options to several.

use clap::Command;

/// Options by their names, or whole groups of them by their headings.
type Shown = &'static [&'static str];

const ENGINE: Shown = &["config", "model", "device", "threads"];
const MODEL_CHOICE: Shown = &["config", "model", "readable", "speakers"];
const RECOGNITION: Shown = &["Recognition", "Your own words"];
const WRITING: Shown = &["Text", "Subtitles"];

/// The command is named as it is typed after `sayso`.
fn shown_by(command: &str) -> &'static [Shown] {
    match command {
        "transcribe" => &[ENGINE, RECOGNITION, WRITING, &["format", "track", "Turns", "Speakers"]],
        "listen" => &[ENGINE, RECOGNITION, WRITING, &["format", "Turns", "Speakers"]],
        "serve" => &[ENGINE, RECOGNITION, WRITING, &["Turns", "Speakers"]],
        "batch" => &[ENGINE, RECOGNITION, WRITING, &["format", "track", "Speakers"]],
        "render" => &[WRITING, &["config", "format", "language"]],
        "eval" | "bench" | "bench step" => {
            &[ENGINE, RECOGNITION, &["format", "track", "Text", "Speakers"]]
        }
        "align" => &[ENGINE, WRITING, &["format", "track"]],
        "decode" => &[RECOGNITION, &["config", "model", "device", "format", "Text"]],

        "bench streams" => {
            &[ENGINE, RECOGNITION, &["format", "track", "Text", "Turns", "Speakers"]]
        }
        "bench ops" => &[&["device", "format"]],
        "model list" => &[&["format"]],
        "model pull" | "doctor" => &[MODEL_CHOICE, &["device", "format"]],
        "model convert" => &[MODEL_CHOICE, &["format"]],
        _ => &[],
    }
}

/// Hides the shared options from the help of the commands that they do not apply to.
pub(super) fn for_each_command(mut program: Command) -> Command {
    // This gives each command its own copy of the shared options.
    program.build();
    hide_others(program, "")
}

fn hide_others(command: Command, path: &str) -> Command {
    let shown = shown_by(path).concat();
    let command = command.mut_args(|option| {
        let names = [Some(option.get_id().as_str()), option.get_help_heading()];
        let applies = names.into_iter().flatten().any(|name| shown.contains(&name));
        if option.is_global_set() { option.hide(!applies) } else { option }
    });
    command.mut_subcommands(|inner| {
        let path = format!("{path} {}", inner.get_name());
        hide_others(inner, path.trim_start())
    })
}
