//! What `report` would write of every current series, as the files of a site.

use anyhow::Result;

use super::{Args, Contents, Form, describe};
use crate::{
    cli::app::App,
    commands::publish::{SiteFile, file_name},
    report::{
        page::{Page, image},
        sections::{outline::Outline, subject::Subject},
        table::Format,
    },
    store::Db,
};

pub struct Site {
    args: Args,
    contents: Contents,
}

impl Site {
    pub fn read(app: &App, db: &Db) -> Result<Self> {
        let mut args = Args::default();
        args.choice.all_current = true;
        let mut contents = db.reading(|| args.choice.load(db, None, false))?;
        for subject in &mut contents.subjects {
            describe(subject, app);
        }
        Ok(Self { args, contents })
    }

    pub fn subjects(&self) -> &[Subject] {
        &self.contents.subjects
    }

    /// The CSV, and a chart for each series that has a figure to draw.
    pub fn files(&self) -> Result<Vec<SiteFile>> {
        let mut bytes = Vec::new();
        self.args
            .write(&mut bytes, &self.contents, Form::Whole(Format::Csv))?;
        let mut files = vec![SiteFile {
            name: "results.csv".to_owned(),
            about: "The figures as CSV".to_owned(),
            bytes,
        }];
        for subject in self.subjects().iter().filter(|one| !one.is_comparison()) {
            let outlines = self.args.outlines(subject);
            if outlines.iter().flat_map(Outline::measured).next().is_none() {
                continue;
            }
            let mut bytes = Vec::new();
            image::write(&mut bytes, &outlines)?;
            let (series, host) = (&subject.results.series, &subject.results.host);
            let words = format!("{} {}", series.suite, series.measure);
            files.push(SiteFile {
                name: file_name(&words, &(series.id(), host), "svg"),
                about: format!("The chart of {}", subject.heading()),
                bytes,
            });
        }
        Ok(files)
    }

    /// The page, with a link to each of the `others`.
    pub fn page(&self, others: &[SiteFile]) -> Result<SiteFile> {
        let (mut text, mut bytes) = (Vec::new(), Vec::new());
        self.args
            .write_text(&mut text, &self.contents, Format::Table)?;
        let links: Vec<_> = others
            .iter()
            .map(|file| (&*file.name, &*file.about))
            .collect();
        let (text, footnote) = (String::from_utf8(text)?, &self.contents.footnote);
        Page::of(self.subjects()).write(&mut bytes, &text, footnote, &links)?;
        Ok(SiteFile {
            name: "index.html".to_owned(),
            about: "The page".to_owned(),
            bytes,
        })
    }
}
