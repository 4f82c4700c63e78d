//! Tables for people, and CSV, JSON or YAML for programs.

use std::{
    fmt::Display,
    io::{self, BufWriter, IsTerminal, Write},
};

use anyhow::Result;
use clap::{Args, ValueEnum};
use comfy_table::{Table, presets};
use serde_json::{Map, Number, Value};

use crate::evidence::table;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Table,
    Csv,
    Json,
    Yaml,
}

#[derive(Args)]
pub struct Output {
    /// The format [default: a table on a terminal, else CSV]
    #[arg(short, long = "output", value_name = "FORMAT")]
    pub output: Option<Format>,
}

impl Output {
    pub fn format(&self) -> Format {
        self.output.unwrap_or(if io::stdout().is_terminal() { Format::Table } else { Format::Csv })
    }
}

/// `rows` starts with the header.
pub fn print_rows(format: Format, rows: Vec<Vec<String>>) -> Result<()> {
    match format {
        Format::Csv => Ok(table::write(io::stdout().lock(), rows)?),
        Format::Table => {
            let mut table = Table::new();
            table.load_style(presets::NOTHING).add_rows(rows.iter().map(|row| row.iter().map(|cell| printable(cell))));
            table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
            print(format_args!("{}\n", table.trim_fmt()))
        }
        Format::Json | Format::Yaml => {
            let record = |row: &Vec<String>| -> Map<_, _> {
                rows[0].iter().zip(row).map(|(column, cell)| (column.clone(), typed(column, cell))).collect()
            };
            print_value(format, &rows[1..].iter().map(record).collect())
        }
    }
}

pub fn print_value(format: Format, value: &Value) -> Result<()> {
    match format {
        Format::Json => print(format_args!("{value:#}\n")),
        _ => print_yaml(std::slice::from_ref(value)),
    }
}

pub fn print_yaml(documents: &[Value]) -> Result<()> {
    // Folding would change how a long line looks, for no gain; and kubectl cannot read a block that starts with a tab.
    let has_tab = documents.iter().any(|document| document.to_string().contains("\\t"));
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX, min_fold_chars: usize::MAX, prefer_block_scalars: !has_tab };
    print(serde_saphyr::to_string_multiple_with_options(documents, options)?)
}

pub fn print(text: impl Display) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    write!(out, "{text}")?;
    Ok(out.flush()?)
}

pub fn notice(text: impl Display) {
    let lines: Vec<_> = text.to_string().lines().map(printable).collect();
    writeln!(io::stderr(), "{}", lines.join("\n")).ok();
}

/// Text from files and clusters must not be able to command a terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// A name stays text even if it is all digits.
fn typed(column: &str, cell: &str) -> Value {
    let is_name = ["namespace", "name", "workload", "run_id"].iter().any(|name| name.eq_ignore_ascii_case(column));
    match cell.parse::<Number>() {
        _ if cell.is_empty() => Value::Null,
        Ok(number) if !is_name && number.to_string() == cell => number.into(),
        _ => cell.into(),
    }
}
