//! What was already there before a change, so that only what the change adds fails it.

use std::collections::HashSet;

use super::{Report, json};
use crate::diagnostic::Severity;

/// An image, its target, and the namespace and object that need it.
type Need = (String, Option<String>, Option<String>, Option<String>);
/// A diagnostic's code, message and object. Lines move, so they are no part of it.
type Remark = (String, String, Option<String>);

pub(crate) struct Baseline {
    needs: HashSet<Need>,
    /// One for each time that it was said: a second use of the same unset variable is new.
    remarks: Vec<Remark>,
}

fn needs(image: &json::Image) -> impl Iterator<Item = Need> {
    image.occurrences.iter().map(|place| {
        (image.image.clone(), image.target.clone(), place.namespace.clone(), place.object.clone())
    })
}

fn remark(remark: json::Remark) -> Remark {
    (remark.code, remark.message, remark.object)
}

impl Baseline {
    fn new(document: json::Document) -> Self {
        Self {
            needs: document.images.iter().flat_map(needs).collect(),
            remarks: document.diagnostics.into_iter().map(remark).collect(),
        }
    }

    pub fn of_report(report: &Report) -> Self {
        Self::new(json::document(report))
    }

    /// `None` if the text is not a JSON report at all.
    pub fn of_json(text: &str) -> Option<Result<Self, String>> {
        let value: serde_json::Value = serde_json::from_str(text).ok()?;
        let schema = value.get("images").and(value.get("schema"))?.clone();
        Some(match serde_json::from_value::<json::Document>(value) {
            Ok(document) if document.schema == json::SCHEMA => Ok(Self::new(document)),
            Ok(_) => Err(format!("it has schema {schema}, and this version reads schema {}", json::SCHEMA)),
            Err(cause) => Err(cause.to_string()),
        })
    }

    /// Marks the outcomes that it has, and lowers the diagnostics that it has to notes.
    pub fn excuse(mut self, report: &mut Report) {
        let images = json::document(report).images;
        for (outcome, image) in report.outcomes.iter_mut().zip(&images) {
            outcome.is_in_baseline = Some(needs(image).all(|need| self.needs.contains(&need)));
        }
        for diagnostic in report.diagnostics.iter_mut().filter(|diagnostic| !diagnostic.code.is_failure()) {
            let said = remark(json::diagnostic(diagnostic));
            if let Some(position) = self.remarks.iter().position(|old| *old == said) {
                self.remarks.swap_remove(position);
                diagnostic.severity = Severity::Note;
            }
        }
    }
}
