//! Kustomize's `images` overrides, in a kustomization, in Flux and in Argo CD.
//!
//! Each kustomization that no other one includes is followed down to the scanned files, so that
//! what is reported is what `kustomize build` would give, not the names that it replaces.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    FoundBy, Pin, Site, Written,
    chart::argo_sources,
    find::{Find, Harvest},
    object::{Object, Type},
    site::name_in,
    walk::Walker,
};
use crate::{
    diagnostic::{Code, Diagnostic},
    input::lexical,
    reference::Spelling,
    yaml::{Node, Span},
};

pub(super) const GROUP: &str = "kustomize.config.k8s.io";
const DEEPEST_INCLUDE: usize = 64;

pub(super) struct Kustomization {
    object: Arc<Object>,
    file: PathBuf,
    base: Base,
    overrides: Vec<Override>,
}

enum Base {
    /// Files and folders, of which the components act on all that comes before them.
    Paths { resources: Vec<PathBuf>, components: Vec<PathBuf> },
    /// A folder named from the root of a repository, which may or may not be the scanned one.
    InRepository(PathBuf),
}

struct Override {
    name: Span,
    new_name: Option<Span>,
    tag: Option<Span>,
    digest: Option<Span>,
}

/// Whether a document without a `kind` is a kustomization.
pub(super) fn is_bare(root: Node<'_>) -> bool {
    let is_named_so = || {
        Path::new(root.source().name())
            .file_stem()
            .is_some_and(|stem| stem.eq_ignore_ascii_case("kustomization"))
    };
    root.items_at("images").any(|item| item.get("newName").or(item.get("newTag")).is_some()) || is_named_so()
}

impl Override {
    fn of_map(item: Node<'_>) -> Option<Self> {
        let name = item.span_at("name")?;
        Some(Self {
            name,
            new_name: item.span_at("newName"),
            tag: item.span_at("newTag"),
            digest: item.span_at("digest"),
        })
    }

    /// Argo CD's `name=newName:tag` and `name:tag`.
    fn of_text(item: Node<'_>) -> Option<Self> {
        let span = item.text().map(|_| item.span())?;
        let (old, new) =
            span.text().split_once('=').map_or((None, span.text()), |(old, new)| (Some(old), new));
        let new = Spelling::of(new);
        let given = |part: Option<&str>| part.filter(|part| *part != "*").map(|part| span.part(part));
        Some(Self {
            name: span.part(old.map_or(new.name, |old| Spelling::of(old).name)),
            new_name: given(old.map(|_| new.name)),
            tag: given(new.tag),
            digest: given(new.digest),
        })
    }
}

pub(super) fn collect(walker: &mut Walker<'_>, node: Node<'_>, type_: Type<'_>, object: &Arc<Object>) {
    let file = || lexical(Path::new(node.source().name()));
    let in_repository = |path: Option<&str>| {
        Base::InRepository(path.unwrap_or_default().trim_start_matches(['.', '/']).into())
    };
    let mut add = |images: Option<Node<'_>>, base: Base| {
        walker.taken.extend(images.map(Node::id));
        let overrides = images
            .into_iter()
            .flat_map(Node::items)
            .filter_map(|item| Override::of_map(item).or_else(|| Override::of_text(item)));
        walker.harvest.kustomizations.push(Kustomization {
            object: object.clone(),
            file: file(),
            base,
            overrides: overrides.collect(),
        });
    };
    match (type_.group, type_.kind) {
        (GROUP | "", "Kustomization" | "Component") => {
            let file = file();
            let paths = |keys: &[&str]| -> Vec<PathBuf> {
                let items = keys.iter().flat_map(|key| node.items_at(key));
                items
                    .filter_map(|item| item.text().or_else(|| item.text_at("path")))
                    .map(|path| lexical(&file.with_file_name(path)))
                    .collect()
            };
            let resources = paths(&["resources", "bases", "patches", "patchesStrategicMerge"]);
            add(node.get("images"), Base::Paths { resources, components: paths(&["components"]) });
        }
        ("kustomize.toolkit.fluxcd.io", "Kustomization") => {
            add(node.at("spec.images"), in_repository(node.text_at("spec.path")))
        }
        ("argoproj.io", _) => {
            for source in argo_sources(node).filter(|source| source.get("path").is_some()) {
                add(source.at("kustomize.images"), in_repository(source.text_at("path")));
            }
        }
        _ => {}
    }
}

/// An image on its way up through the kustomizations.
#[derive(Clone)]
struct Image<'k> {
    /// The find that it started as, if its base was scanned.
    base: Option<usize>,
    name: String,
    /// `:tag`, `@digest`, both or nothing; `None` while it is in a base that was not scanned.
    version: Option<String>,
    applied: Vec<(&'k Override, &'k Arc<Object>)>,
}

struct Builder<'k> {
    kustomizations: &'k [Kustomization],
    finds: &'k [Find],
    /// The containers' finds in each file.
    files: BTreeMap<PathBuf, Vec<usize>>,
    by_folder: HashMap<&'k Path, usize>,
    built: HashMap<usize, Vec<Image<'k>>>,
    /// The kustomizations being built, to stop at a cycle.
    stack: Vec<usize>,
    included: HashSet<usize>,
}

impl<'k> Builder<'k> {
    fn images_in(&self, indexes: &[usize]) -> Vec<Image<'k>> {
        let image = |&index: &usize| {
            let text = &self.finds[index].text;
            let (name, version) = text.split_at(Spelling::of(text).name.len());
            Image {
                base: Some(index),
                name: name.to_owned(),
                version: Some(version.to_owned()),
                applied: Vec::new(),
            }
        };
        indexes.iter().map(image).collect()
    }

    /// The images of a file, or of a folder with or without a kustomization.
    fn resource(&mut self, path: &Path) -> Vec<Image<'k>> {
        let Some(&index) = self.by_folder.get(path) else {
            let files = self.files.range(path.to_owned()..).take_while(|(file, _)| file.starts_with(path));
            return files.flat_map(|(_, indexes)| self.images_in(indexes)).collect();
        };
        // The edge that closes a cycle does not count, or the cycle would have no root.
        if !self.stack.contains(&index) {
            self.included.insert(index);
        }
        self.whole(index)
    }

    fn whole(&mut self, index: usize) -> Vec<Image<'k>> {
        if !self.built.contains_key(&index) {
            let images = self.build(index, Vec::new());
            self.built.insert(index, images);
        }
        self.built[&index].clone()
    }

    /// The scanned folder that a path from the repository's root means, if only one fits.
    fn folder_ending_in(&self, path: &Path) -> Option<PathBuf> {
        let known = self.files.keys().map(PathBuf::as_path).chain(self.by_folder.keys().copied());
        let folders: HashSet<_> =
            known.filter_map(|known| known.ancestors().find(|folder| folder.ends_with(path))).collect();
        let is_clear = folders.len() == 1 && !path.as_os_str().is_empty();
        folders.into_iter().next().filter(|_| is_clear).map(Path::to_owned)
    }

    fn build(&mut self, index: usize, mut images: Vec<Image<'k>>) -> Vec<Image<'k>> {
        let kustomization = &self.kustomizations[index];
        if self.stack.contains(&index) || self.stack.len() > DEEPEST_INCLUDE {
            return images;
        }
        self.stack.push(index);
        match &kustomization.base {
            Base::Paths { resources, components } => {
                resources.iter().for_each(|path| images.extend(self.resource(path)));
                for path in components {
                    let Some(&component) = self.by_folder.get(path.as_path()) else { continue };
                    self.included.insert(component);
                    images = self.build(component, images);
                }
            }
            Base::InRepository(path) => images
                .extend(self.folder_ending_in(path).map(|folder| self.resource(&folder)).unwrap_or_default()),
        }
        self.stack.pop();
        // In one stream, the documents beside a kustomization are what it is about.
        images.extend(
            self.files.get(&kustomization.file).map(|indexes| self.images_in(indexes)).unwrap_or_default(),
        );
        let mut seen = HashSet::new();
        images.retain(|image| seen.insert((image.base, image.name.clone(), image.version.clone())));
        for change in &kustomization.overrides {
            if !images.iter().any(|image| image.name == change.name.text()) {
                images.push(Image {
                    base: None,
                    name: change.name.text().to_owned(),
                    version: None,
                    applied: Vec::new(),
                });
            }
            images
                .iter_mut()
                .filter(|image| image.name == change.name.text())
                .for_each(|image| image.apply(change, &kustomization.object));
        }
        images
    }
}

impl<'k> Image<'k> {
    fn apply(&mut self, change: &'k Override, object: &'k Arc<Object>) {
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
    fn report(&self, base: Option<&Find>, harvest: &mut Harvest) {
        let Some(&(change, object)) = self.applied.last() else { return };
        let at = change.new_name.as_ref().or(change.tag.as_ref()).unwrap_or(&change.name);
        // Kustomize does not object to a tag in `newName`.
        let own_version = Spelling::of(&self.name).is_versioned().then_some("");
        let Some(version) = own_version.or(self.version.as_deref()) else {
            let message = format!(
                "`{}` takes its tag from a base that was not scanned",
                super::placeholder::shown(&self.name)
            );
            let help = "scan the base too, or the output of `kustomize build`, or set `newTag`";
            return harvest.report(at, Some(object), Diagnostic::new(Code::Unresolved, message).help(help));
        };
        let mut find = Find::at(at, format!("{}{version}", self.name), FoundBy::Kustomize, "images")
            .with_site(self.site(base));
        find.is_silenced |= super::find::is_silenced(&change.name);
        find.occurrence.platform = base.and_then(|base| base.occurrence.platform.clone());
        harvest.finds.push(find.in_object(Some(object.clone())));
    }
}

/// Adds the overridden images, and drops the finds that every kustomization overrides.
pub(super) fn apply(harvest: &mut Harvest) {
    let kustomizations = std::mem::take(&mut harvest.kustomizations);
    if kustomizations.iter().all(|kustomization| kustomization.overrides.is_empty()) {
        return;
    }
    let finds = std::mem::take(&mut harvest.finds);
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for (index, find) in finds
        .iter()
        .enumerate()
        .filter(|(_, find)| find.occurrence.found_by == FoundBy::Container && !find.is_embedded)
    {
        files.entry(lexical(Path::new(find.occurrence.location.file()))).or_default().push(index);
    }
    let by_folder = (kustomizations.iter().enumerate())
        .filter(|(_, kustomization)| matches!(kustomization.base, Base::Paths { .. }))
        .filter_map(|(index, kustomization)| Some((kustomization.file.parent()?, index)))
        .collect();
    let mut builder = Builder {
        kustomizations: &kustomizations,
        finds: &finds,
        files,
        by_folder,
        built: HashMap::new(),
        stack: Vec::new(),
        included: HashSet::new(),
    };
    let mut builds: Vec<_> = (0..kustomizations.len()).map(|index| (index, builder.whole(index))).collect();
    builds.retain(|(index, _)| !builder.included.contains(index));

    let (mut replaced, mut kept) = (HashSet::new(), HashSet::new());
    for image in builds.iter().flat_map(|(_, images)| images) {
        if image.applied.is_empty() { &mut kept } else { &mut replaced }.extend(image.base);
        image.report(image.base.map(|index| &finds[index]), harvest);
    }
    let is_live = |index: &usize| kept.contains(index) || !replaced.contains(index);
    harvest
        .finds
        .extend(finds.into_iter().enumerate().filter(|(index, _)| is_live(index)).map(|(_, find)| find));
}
