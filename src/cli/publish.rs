//! `wasmdig publish`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::json;

use super::{
    app::{App, NO_RESULTS},
    report::site::Site,
};
use crate::{
    commands::{
        executor::Executor,
        publish::{self, DATABASE, Folder, SiteFile},
        recall::Recall,
    },
    report::{table::Table, words},
    store::Db,
};

/// Write a site of the stored results: the page, charts, CSV, snapshots and a database
///
/// It measures nothing, and leaves out all that is private. In the folder it replaces only what it
/// wrote itself.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wasmdig publish site")]
pub struct Args {
    /// The folder of the site, which is made if need be
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

fn print(app: &App, files: &[SiteFile]) -> Result<()> {
    let row = |file: &SiteFile| {
        let size = file.bytes.len();
        json!({ "file": file.name, "size": words::size(size as f64), "size_bytes": size, "holds": file.about })
    };
    let size = if app.format().is_prose() {
        "size"
    } else {
        "size_bytes"
    };
    app.print(Table::of(
        &format!("file, {size}, holds"),
        files.iter().map(row),
    ))
}

impl Args {
    pub fn run(self, app: &App) -> Result<()> {
        let folder = Folder::open(&self.folder, &app.db_path()?)?;
        let cache = app.cache()?;
        let stage = cache.stage()?;
        let copy = stage.path().join(DATABASE);
        let original = Db::open_untouched(&app.db_path()?, app.terminal.clone())?;
        ensure!(!original.reading(|| original.is_empty())?, NO_RESULTS);
        original.export(&copy, app.terminal.clone())?;
        // All else is made from the copy, so that it agrees with that even while a run goes on.
        let db = Db::open_to_read(&copy, app.terminal.clone())?;
        folder.check_history(&db, app.terminal.clone())?;
        let site = Site::read(app, &db)?;
        let mut files = vec![SiteFile {
            name: DATABASE.to_owned(),
            about: "The database".to_owned(),
            bytes: fs_err::read(&copy)?,
        }];
        files.extend(site.files()?);
        let (supplier, own) = (app.supplier_for_stored(&db)?, app.own_workloads()?);
        let host = app.host()?.host;
        let recall = Recall::new(Executor::dry(&supplier, &db, &host), &own);
        files.extend(publish::snapshots(
            &recall,
            &app.own_snapshots()?,
            site.subjects(),
            &folder,
        )?);
        // The page goes last, so that it never links to a file that is not there yet.
        files.push(site.page(&files)?);
        folder.write(&files)?;
        print(app, &files)
    }
}
