//! Single parts of a section, for the reports that are written part by part.

use super::{
    document::{Cell, Grid, Row, Section},
    table::Table,
};

pub enum Block {
    Text(String),
    List(Vec<String>),
    Command(String),
    Table(Table),
}

impl From<Block> for Section {
    fn from(block: Block) -> Self {
        match block {
            Block::Text(text) => Self::text(text),
            Block::List(items) => Self::default().with_notes(items),
            Block::Command(command) => Self {
                command: Some(command),
                ..Self::default()
            },
            Block::Table(table) => {
                let cell = |value: &serde_json::Value| Cell::optional(value.as_str());
                let rows = table
                    .rows
                    .iter()
                    .map(|row| Row::new("", row.iter().map(cell)));
                Self::new("", "", Grid::fields(&table.columns, rows))
            }
        }
    }
}
