//! Plain lists with one reference a line.

use crate::{
    scan::{
        FoundBy,
        find::{Find, Harvest},
    },
    yaml::Span,
};

pub(in crate::scan) fn image_list(file: &Span) -> Harvest {
    let references = file
        .text()
        .lines()
        .filter_map(|line| line.split('#').next())
        .map(|line| line.trim_start_matches('\u{feff}').trim());
    let finds: Vec<_> = (references.filter(|reference| !reference.is_empty()))
        .map(|reference| {
            Find::at(&file.part(reference), reference.to_owned(), FoundBy::List, "--images-from")
        })
        .collect();
    Harvest { documents: finds.len(), finds, ..Harvest::default() }
}
