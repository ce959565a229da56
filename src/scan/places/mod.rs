//! The kinds of place that hold images, a file for each.
//!
//! A map's keys, a container's environment and a command's flags are all named values, so each is
//! turned into [`Field`]s and read by the same rules.

mod arguments;
mod container;
mod embedded;
mod family;
mod list_file;
mod rules;
mod split;
mod values;

pub(super) use container::pod_platform;
pub(super) use embedded::parse as parse_embedded;
pub(super) use list_file::image_list;
pub(super) use rules::select;

use super::{
    FoundBy, names,
    object::Dialect,
    walk::{Context, Via, Walker},
};
use crate::yaml::{Entry, Node, Span};

/// A named value: all of a scalar, or a part of one.
#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    pub name: &'a str,
    pub text: &'a str,
    node: Node<'a>,
}

impl<'a> Field<'a> {
    /// `None` for a map or a list. Null is the empty text.
    pub fn new(name: &'a str, node: Node<'a>) -> Option<Self> {
        let text = node.text().or(node.is_null().then_some(""))?;
        Some(Self { name, text: text.trim(), node })
    }

    fn span(&self) -> Span {
        // An anchor may be declared under any key, but `name: &a redis` means something of its own.
        let uses = self.node.uses();
        let is_like = |key: &str| {
            key == self.name || key == "value" || names::mentions_image(key) || family::has_role(key)
        };
        let is_other = |(position, key): (usize, &&str)| {
            if *key == "name" { self.name != "name" } else { position > 0 && !is_like(key) }
        };
        let whole =
            if uses.iter().enumerate().any(is_other) { self.node.span().shared() } else { self.node.span() };
        match self.node.text().and_then(|value| crate::yaml::offset_of(self.text, value)) {
            Some(start) => whole.slice(start..start + self.text.len()),
            None => whole.slice(0..0),
        }
    }
}

/// What some fields have in common.
#[derive(Clone, Copy)]
pub(super) struct Group<'a> {
    pub found_by: FoundBy,
    pub via: Via<'a>,
    /// The map whose keys they are.
    pub map: Option<Node<'a>>,
    /// Set if the map is a container of some sort, whose `image` is one beyond doubt.
    pub container: Option<FoundBy>,
}

impl<'a> Group<'a> {
    pub fn of_map(map: Node<'a>, via: Via<'a>, context: Context<'_>) -> Self {
        let found_by = if is_environment(via.key) { FoundBy::Env } else { FoundBy::Field };
        Self { found_by, via, map: Some(map), container: container::role(via, context.dialect) }
    }

    fn of_list(found_by: FoundBy, via: Via<'a>) -> Self {
        Self { found_by, via, map: None, container: None }
    }
}

fn is_environment(key: &str) -> bool {
    ["env", "envs", "environment", "envvars"].iter().any(|suffix| names::strip(key, suffix).is_some())
}

/// The name and value of a `{name, value}` item, as in `env`.
fn pair<'a>(item: Node<'a>) -> Option<Field<'a>> {
    Field::new(item.get("name")?.text()?, item.get("value")?)
}

impl Walker<'_> {
    /// Reads the scalars of a map.
    pub(super) fn map_places<'a>(
        &mut self,
        map: Node<'a>,
        mut fields: Vec<Field<'a>>,
        group: Group<'a>,
        context: Context<'a>,
    ) {
        self.container(map, &mut fields, group, context);
        // OpenShift's way to refer to an image.
        if fields.iter().any(|field| (field.name, field.text) == ("kind", "DockerImage")) {
            fields.iter_mut().filter(|field| field.name == "name").for_each(|field| field.name = "image");
        }
        if let Some(value) = fields.iter().position(|field| field.name == "value") {
            match map.get("op").and(map.text_at("path")) {
                // A JSON patch's value is named by its path.
                Some(path) => fields[value].name = path.rsplit('/').next().unwrap_or(path),
                // The list has read it, under its name.
                None if group.via.is_item && pair(map).is_some() => drop(fields.remove(value)),
                None => {}
            }
        }
        self.fields(&fields, group, context);
    }

    /// Reads a list's scalars and its `{name, value}` items.
    pub(super) fn list_places<'a>(&mut self, list: Node<'a>, via: Via<'a>, context: Context<'a>) {
        let is_free = |field: &Field<'_>| !self.taken.contains(&field.node.id());
        let pairs: Vec<_> = list
            .items()
            .filter(|item| !self.taken.contains(&item.id()))
            .filter_map(pair)
            .filter(is_free)
            .collect();
        let scalars: Vec<_> =
            list.items().filter_map(|item| Field::new(via.key, item)).filter(is_free).collect();
        let is_command = ["args", "arguments", "command", "commands", "flags"]
            .iter()
            .any(|end| names::strip(via.key, end).is_some());
        let found_by = match () {
            () if is_environment(via.key) => FoundBy::Env,
            () if is_command => FoundBy::Argument,
            () => FoundBy::Field,
        };
        let group = Group::of_list(found_by, via);
        self.fields(&pairs, group, context);
        if is_command {
            self.arguments(&scalars, group, context);
        } else if found_by == FoundBy::Env || via.key == "literals" {
            self.fields(
                &scalars.into_iter().filter_map(arguments::assignment).collect::<Vec<_>>(),
                group,
                context,
            );
        } else {
            scalars.into_iter().for_each(|item| self.value(item, group, context));
        }
    }

    fn fields<'a>(&mut self, fields: &[Field<'a>], group: Group<'a>, context: Context<'a>) {
        let used = if context.dialect == Dialect::Machine && group.container.is_none() {
            Vec::new()
        } else {
            self.named_references(fields, group, context)
        };
        for (index, &field) in fields.iter().enumerate() {
            if used.binary_search(&index).is_err() {
                self.value(field, group, context);
            }
        }
    }

    /// Annotations are records and examples, but for those by which a pod chooses what is injected
    /// into it, such as `sidecar.istio.io/proxyImage`.
    pub(super) fn annotations(&mut self, entries: &[Entry<'_>], context: Context<'_>) {
        let chooses_image = |field: &Field<'_>| field.name.contains('/') && names::is_image_key(field.name);
        for field in
            entries.iter().filter_map(|entry| Field::new(entry.key, entry.value)).filter(chooses_image)
        {
            self.value(field, Group::of_list(FoundBy::Annotation, Via::default()), context);
        }
    }
}
