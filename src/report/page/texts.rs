//! Texts that many of the page's figures share, each kept once.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::report::words;

#[derive(Default, Serialize)]
#[serde(transparent)]
pub struct Texts {
    all: Vec<String>,
    #[serde(skip)]
    known: BTreeMap<String, usize>,
}

impl Texts {
    pub fn indexes(&mut self, texts: Vec<String>) -> Vec<usize> {
        let index = |text: String| {
            *self.known.entry(text).or_insert_with_key(|text| {
                self.all.push(words::with_quotation_marks(text));
                self.all.len() - 1
            })
        };
        texts.into_iter().map(index).collect()
    }
}
