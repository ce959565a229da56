//! `[[place]]` rules, the user's and the built-in ones. They win over every other kind of place.

use super::Field;
use crate::{
    config::{FieldPath, Step},
    scan::{
        FoundBy,
        implied::built_in_rules,
        object::Type,
        walk::{Context, Walker},
    },
    yaml::Node,
};

/// The nodes that a path leads to.
pub(in crate::scan) fn select<'a>(root: Node<'a>, path: &FieldPath) -> Vec<Node<'a>> {
    let step = |nodes: Vec<Node<'a>>, step: &Step| {
        let below = |node: Node<'a>| -> Vec<Node<'a>> {
            match step {
                Step::Key(key) => node.get(key).into_iter().collect(),
                Step::Index(index) => node.items().nth(*index).into_iter().collect(),
                Step::Each => node.items().chain(node.entries().iter().map(|entry| entry.value)).collect(),
            }
        };
        nodes.into_iter().flat_map(below).collect()
    };
    path.0.iter().fold(vec![root], step)
}

impl Walker<'_> {
    /// Records what the rules for this type say is an image, and keeps the walk from all that they name.
    pub(in crate::scan) fn take_places(&mut self, root: Node<'_>, type_: Type<'_>, context: Context<'_>) {
        let places = self.config.places.iter().chain(&built_in_rules().places);
        for place in places.filter(|place| type_.is(&place.kind, place.group.as_deref())) {
            for node in select(root, &place.path) {
                let is_first_rule = self.taken.insert(node.id());
                if !(is_first_rule && place.image) {
                    continue;
                }
                let values = node.items().chain([node]).filter_map(|value| Field::new(&place.kind, value));
                for field in values.filter(|field| !field.text.is_empty()) {
                    self.found_whole(&field.span(), (FoundBy::Place, &place.path.to_string()), context);
                }
            }
        }
    }
}
