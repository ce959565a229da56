//! The images that no manifest names, because a program derives them.

mod cluster_api;
mod cluster_class;
mod go_template;
mod kubeadm;
mod releases;
mod rules;
mod settings;
mod tigera;
mod tigera_components;

pub(crate) use releases::newest_kubernetes;
pub(super) use rules::built_in_rules;
pub(super) use settings::{Settings, Unknown};

use super::{find::Harvest, object::Type};
use crate::config::Config;

/// Whether objects of this type must be kept until every document is read.
pub(super) fn is_relevant(config: &Config, type_: Type<'_>) -> bool {
    type_.group == tigera::GROUP || cluster_api::is_relevant(type_) || rules::is_trigger(config, type_)
}

pub(super) fn derive(config: &Config, harvest: &mut Harvest) {
    let resources = std::mem::take(&mut harvest.resources);
    cluster_api::derive(config, &resources, harvest);
    tigera::derive(config, &resources, harvest);
    rules::derive(config, &resources, harvest);
}
