//! Fills in the flags that were not given, from the environment and then the settings file.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, bail};
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, Parser};

use super::flags::Settings;
use super::supplied::Supplied;
use super::{environment, file};

/// Parses the command line and the settings behind it, or exits with the reason.
pub(in crate::cli) fn parse<C: Parser>() -> C {
    let mut arguments: Vec<OsString> = env::args_os().collect();
    let mut cli = C::command();
    let given = cli
        .try_get_matches_from_mut(&arguments)
        .unwrap_or_else(|error| hide_passwords(error, &arguments).exit());
    if let Some((name, given)) = given.subcommand()
        && let Some(command) = cli.find_subcommand(name)
        && argument(command, "config").is_some()
    {
        let flags = missing_flags(command, given).unwrap_or_else(|error| {
            clap::Error::raw(ErrorKind::InvalidValue, format!("{error:#}\n")).exit()
        });
        // Straight after the subcommand, so that they come before any `--`.
        arguments.splice(2..2, flags.into_iter().map(OsString::from));
    }
    C::parse_from(arguments)
}

fn argument<'a>(command: &'a Command, key: &str) -> Option<&'a Arg> {
    command.get_arguments().find(|it| it.get_id() == key)
}

fn missing_flags(command: &Command, given: &ArgMatches) -> anyhow::Result<Vec<String>> {
    let config = given.get_one::<PathBuf>("config");
    let settings = Settings::augment_args(Command::new("nameguard"));
    let variables = environment::read()?;
    let named = variables.iter().find(|variable| variable.key == "config");
    let path = config.cloned().or(named.map(|it| it.value.clone().into()));
    let keys = path.map_or(Ok(Vec::new()), |path| file::read(&path))?;

    let typed = given.ids().map(|id| id.as_str());
    let mut decided: Vec<&str> = typed
        .filter(|id| given.value_source(id) == Some(ValueSource::CommandLine))
        .map(choice)
        .collect();
    let mut flags = Vec::new();
    for source in [&variables, &keys] {
        for (index, supplied) in source.iter().enumerate() {
            let flag = flag(&settings, supplied).with_context(|| supplied.origin.clone())?;
            let choice = choice(&supplied.key);
            let is_rival = |it: &&Supplied| self::choice(&it.key) == choice;
            if let Some(rival) = source[..index].iter().find(is_rival) {
                let (first, second) = (&rival.origin, &supplied.origin);
                bail!("{first} and {second} both set the {choice}; remove one");
            }
            if argument(command, &supplied.key).is_some() && !decided.contains(&choice) {
                decided.push(choice);
                flags.push(flag);
            }
        }
    }
    Ok(flags)
}

/// What a key decides. Naming either store overrides both in a weaker source.
fn choice(key: &str) -> &str {
    match key {
        "redis" | "data_dir" => "store",
        key => key,
    }
}

/// The flag that says the same, once the setting's own parser has accepted the value.
fn flag(settings: &Command, supplied: &Supplied) -> anyhow::Result<String> {
    let Some(setting) = argument(settings, &supplied.key) else {
        let keys = Vec::from_iter(settings.get_arguments().map(|it| it.get_id().as_str()));
        let is_near = |key: &&&str| strsim::damerau_levenshtein(key, &supplied.key) <= 2;
        match keys.iter().find(is_near) {
            Some(key) => bail!("there is no such setting; did you mean `{key}`?"),
            None => bail!("there is no such setting; they are {}", keys.join(", ")),
        }
    };
    let flag = format!("--{}={}", supplied.key.replace('_', "-"), supplied.value);
    match settings.clone().try_get_matches_from(["nameguard", &flag]) {
        Ok(_) => Ok(flag),
        Err(error) => bail!(objection(setting, &supplied.value, &error)),
    }
}

/// What is wrong with a value, without the value, which may hold a password.
fn objection(setting: &Arg, value: &str, error: &clap::Error) -> String {
    if let Some(cause) = std::error::Error::source(error) {
        return cause.to_string();
    }
    let choices = setting.get_possible_values();
    let choices: Vec<_> = choices.iter().map(|choice| choice.get_name()).collect();
    let mut objection = format!("expected one of {}", choices.join(", "));
    // A full-width letter or an invisible character can make a wrong value look right.
    if !value.is_ascii() {
        objection += "; the value has a character that is not ASCII, so type it again";
    }
    objection
}

/// clap quotes the argument that it objects to, and a URL may hold a password.
fn hide_passwords(error: clap::Error, arguments: &[OsString]) -> clap::Error {
    let shown = error.to_string();
    let mut hidden = shown.clone();
    for argument in arguments.iter().skip(1).map(|it| it.to_string_lossy()) {
        let value = match argument.split_once('=') {
            Some((flag, value)) if flag.starts_with("--") => value,
            _ => &argument,
        };
        if value.contains(['@', '?']) || value.contains("://") {
            hidden = hidden.replace(value, "<URL>");
        }
    }
    match hidden.strip_prefix("error: ") {
        Some(message) if hidden != shown => clap::Error::raw(error.kind(), message),
        _ => error,
    }
}
