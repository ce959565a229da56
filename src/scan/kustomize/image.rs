//! One image under a chain of overrides.

use std::sync::Arc;

use super::Override;
use crate::{
    diagnostic::{Code, Diagnostic},
    reference::Spelling,
    scan::{
        FoundBy, Pin, Site, Written,
        find::{Find, Harvest, is_silenced},
        object::Object,
        placeholder,
        site::name_in,
    },
    yaml::Span,
};

/// An image on its way up through the kustomizations.
#[derive(Clone)]
pub(super) struct Image<'k> {
    /// The find that it started as, if its base was scanned.
    pub base: Option<usize>,
    pub name: String,
    /// `:tag`, `@digest`, both or nothing; `None` while it is in a base that was not scanned.
    pub version: Option<String>,
    pub applied: Vec<(&'k Override, &'k Arc<Object>)>,
}

impl<'k> Image<'k> {
    pub fn apply(&mut self, change: &'k Override, object: &'k Arc<Object>) {
        if let Some(name) = &change.new_name {
            name.text().clone_into(&mut self.name);
        }
        let marked = |mark: &str, part: &Option<Span>| {
            part.as_ref().map(|part| format!("{mark}{}", part.text())).unwrap_or_default()
        };
        if change.tag.is_some() || change.digest.is_some() {
            self.version = Some(marked(":", &change.tag) + &marked("@", &change.digest));
        }
        self.applied.push((change, object));
    }

    /// The last `newName` is the name to edit. Overrides after it match on that name and must follow
    /// it; those before it match on names that must stay.
    fn site(&self, base: Option<&Find>) -> Site {
        let base_names = match base.and_then(|base| base.occurrence.site.as_deref()) {
            Some(Site::Written(written)) => written.name.clone(),
            _ => Vec::new(),
        };
        let mut same = base_names;
        let mut matched = Vec::new();
        for (change, _) in &self.applied {
            same.push(change.name.clone());
            if let Some(new_name) = &change.new_name {
                matched.append(&mut same);
                same.push(name_in(new_name));
            }
        }
        let tag = self.applied.iter().rev().find_map(|(change, _)| change.tag.as_ref());
        let pin = tag.map_or(Pin::Nowhere, |tag| Pin::After(tag.end()));
        Site::Written(Written { name: same.pop().into_iter().collect(), pin, twins: same, matched })
    }

    /// What an overridden image comes to.
    pub fn report(&self, base: Option<&Find>, harvest: &mut Harvest) {
        let Some(&(change, object)) = self.applied.last() else { return };
        let at = change.new_name.as_ref().or(change.tag.as_ref()).unwrap_or(&change.name);
        // Kustomize does not object to a tag in `newName`.
        let own_version = Spelling::of(&self.name).is_versioned().then_some("");
        let Some(version) = own_version.or(self.version.as_deref()) else {
            let message = format!(
                "`{}` takes its tag from a base that was not scanned",
                placeholder::shown(&self.name)
            );
            let help = "scan the base too, or the output of `kustomize build`, or set `newTag`";
            return harvest.report(at, Some(object), Diagnostic::new(Code::Unresolved, message).help(help));
        };
        let mut find = Find::at(at, format!("{}{version}", self.name), FoundBy::Kustomize, "images")
            .with_site(self.site(base));
        find.is_silenced |= is_silenced(&change.name);
        find.occurrence.platform = base.and_then(|base| base.occurrence.platform.clone());
        harvest.finds.push(find.in_object(Some(object.clone())));
    }
}
