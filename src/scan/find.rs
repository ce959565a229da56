//! What the scan of a document yields.

use std::{fmt, sync::Arc};

use super::{
    Site,
    chart::Chart,
    kustomize::Kustomization,
    object::{Object, Resource},
    parameters::Binding,
    placeholder,
};
use crate::{
    diagnostic::{Code, Diagnostic, Location, Severity},
    platform::Platform,
    reference::{ReferenceError, Repository, Spelling},
    version::KubernetesVersion,
    yaml::Span,
};

/// A line longer than this is not searched for a comment.
const LONGEST_COMMENTED_LINE: usize = 4096;

/// The kind of place in which an image was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum FoundBy {
    /// A container's `image`.
    Container,
    /// A volume's `image.reference`.
    ImageVolume,
    /// An environment variable's value.
    Env,
    /// A flag's value in `args` or `command`.
    Argument,
    /// A field of a custom resource, a ConfigMap or chart values.
    Field,
    /// Several fields that together make a reference.
    SplitReference,
    /// An annotation that chooses an injected container.
    Annotation,
    /// A parameter that a step uses as its image.
    Parameter,
    /// A Kustomize `images` override.
    Kustomize,
    /// A Compose service.
    Compose,
    /// A line of a list of images.
    List,
    /// `images` in the config.
    Config,
    /// A `[[follow]]` entry.
    Follow,
    /// A `[[place]]` rule.
    Place,
    /// An `[[implies]]` rule.
    Implies,
    /// Derived as kubeadm derives it.
    Kubeadm,
    /// Derived as the Tigera operator derives it.
    TigeraOperator,
}

impl FoundBy {
    /// The name used in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Container => "container",
            Self::ImageVolume => "image-volume",
            Self::Env => "env",
            Self::Argument => "argument",
            Self::Field => "field",
            Self::SplitReference => "split-reference",
            Self::Annotation => "annotation",
            Self::Parameter => "parameter",
            Self::Kustomize => "kustomize",
            Self::Compose => "compose",
            Self::List => "list",
            Self::Config => "config",
            Self::Follow => "follow",
            Self::Place => "place",
            Self::Implies => "implies",
            Self::Kubeadm => "kubeadm",
            Self::TigeraOperator => "tigera-operator",
        }
    }

    /// Whether pods will ask for the very name, as opposed to a list's saying that it is needed.
    pub(crate) fn is_in_manifest(self) -> bool {
        !matches!(self, Self::List | Self::Config | Self::Follow)
    }
}

impl fmt::Display for FoundBy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// One place that needs an image.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Occurrence {
    pub(crate) location: Location,
    pub(crate) object: Option<Arc<Object>>,
    pub(crate) found_by: FoundBy,
    /// The key, variable, flag or condition that gave it away.
    pub(crate) why: String,
    pub(crate) platform: Option<Platform>,
    /// The version of the cluster that implies it.
    pub(crate) kubernetes: Option<KubernetesVersion>,
    pub(crate) site: Option<Arc<Site>>,
}

impl Occurrence {
    pub(crate) fn new(location: Location, found_by: FoundBy, why: impl Into<String>) -> Self {
        Self {
            location,
            object: None,
            found_by,
            why: why.into(),
            platform: None,
            kubernetes: None,
            site: None,
        }
    }

    /// Where the reference is or, for an implied image, the field that a user would edit.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// The Kubernetes object that holds it, as `Kind/name`.
    pub fn object(&self) -> Option<&str> {
        self.object.as_ref().map(|object| object.label.as_str())
    }

    /// How it was found.
    pub fn found_by(&self) -> FoundBy {
        self.found_by
    }

    pub(crate) fn namespace(&self) -> Option<&str> {
        self.object.as_ref()?.namespace.as_deref()
    }

    /// A diagnostic about this place.
    pub(crate) fn diagnostic(&self, code: Code, message: impl Into<String>) -> Diagnostic {
        let object = self.object().map(str::to_owned);
        Diagnostic { object, ..Diagnostic::new(code, message).at(self.location.clone()) }
    }

    pub(super) fn identity(&self) -> impl Ord {
        (&self.location, self.found_by, self.object(), &self.platform, &self.kubernetes)
    }
}

/// A text that stands for an image. Whether it is a valid reference is settled last, because
/// parameters and overrides in other documents may yet complete it.
#[derive(Clone, Debug)]
pub(super) struct Find {
    pub text: String,
    pub occurrence: Occurrence,
    /// What it means if the text is not a reference.
    pub if_unresolved: Option<Severity>,
    pub is_silenced: bool,
    /// Whether it is in a document inside a string.
    pub is_embedded: bool,
    /// Whether it is in a Secret, so that only a valid reference may be shown.
    pub is_secret: bool,
}

/// Whether the span's line carries `# mirrorplan: ignore`.
pub(super) fn is_silenced(span: &Span) -> bool {
    let line = span.source().line_at(span.file_range().start, LONGEST_COMMENTED_LINE);
    line.is_some_and(|(_, line)| {
        line.split('#').skip(1).any(|comment| {
            comment
                .trim_start()
                .strip_prefix("mirrorplan:")
                .is_some_and(|rest| rest.trim_start().starts_with("ignore"))
        })
    })
}

/// Where a span is. A line that holds a Secret, in flow style or in a string, is not quoted.
pub(super) fn locate(span: &Span, is_secret: bool) -> Location {
    let mut location = span.locate();
    location.excerpt.take_if(|excerpt| is_secret || excerpt.text.contains("Secret"));
    location
}

impl Find {
    pub fn new(text: String, occurrence: Occurrence) -> Self {
        let if_unresolved = Some(Severity::Error);
        Self { text, occurrence, if_unresolved, is_silenced: false, is_embedded: false, is_secret: false }
    }

    pub fn at(span: &Span, text: String, found_by: FoundBy, why: impl Into<String>) -> Self {
        Self {
            is_silenced: is_silenced(span),
            ..Self::new(text, Occurrence::new(locate(span, false), found_by, why))
        }
    }

    pub fn in_object(mut self, object: Option<Arc<Object>>) -> Self {
        self.occurrence.object = object;
        self
    }

    pub fn with_site(mut self, site: Site) -> Self {
        self.occurrence.site = Some(Arc::new(site));
        self
    }

    /// The repository, if only the tag or digest is waiting for a value.
    pub fn repository_of_unknown_tag(&self) -> Option<Repository> {
        placeholder::first(&self.text)?;
        Spelling::of(&self.text).name.parse().ok()
    }

    pub fn unresolved(&self, cause: &ReferenceError) -> Diagnostic {
        let (message, help) = match placeholder::explain(&self.text) {
            _ if self.is_secret => {
                ("an image in this Secret has no usable value".to_owned(), "correct it".to_owned())
            }
            Some((reason, help)) => {
                (format!("the image `{}` {reason}", placeholder::shown(&self.text)), help)
            }
            None if self.text.is_empty() => ("this image is empty".to_owned(), "set it".to_owned()),
            None => (format!("`{}` is not an image reference: {cause}", self.text), "correct it".to_owned()),
        };
        let help = format!("{help}; a `# mirrorplan: ignore` comment on the line accepts the gap");
        let variable = placeholder::variable(&self.text).filter(|_| !self.is_secret);
        Diagnostic { variable, ..self.occurrence.diagnostic(Code::Unresolved, message).help(help) }
    }
}

/// All that some documents say.
#[derive(Default)]
pub(super) struct Harvest {
    pub finds: Vec<Find>,
    pub diagnostics: Vec<Diagnostic>,
    /// The objects that imply images, with their trees.
    pub resources: Vec<Resource>,
    pub tigera_charts: Vec<Chart>,
    pub kustomizations: Vec<Kustomization>,
    pub bindings: Vec<Binding>,
    pub documents: usize,
}

impl Harvest {
    pub fn merged(mut self, mut other: Self) -> Self {
        self.finds.append(&mut other.finds);
        self.diagnostics.append(&mut other.diagnostics);
        self.resources.append(&mut other.resources);
        self.tigera_charts.append(&mut other.tigera_charts);
        self.kustomizations.append(&mut other.kustomizations);
        self.bindings.append(&mut other.bindings);
        self.documents += other.documents;
        self
    }

    /// Adds a diagnostic at `span`, unless a comment there silences it.
    pub fn report(&mut self, span: &Span, object: Option<&Object>, diagnostic: Diagnostic) {
        if !is_silenced(span) {
            let object = object.map(|object| object.label.clone());
            self.diagnostics.push(Diagnostic { object, ..diagnostic.at(locate(span, false)) });
        }
    }
}
