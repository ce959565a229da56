//! The cases that use registries.

use tokio::runtime::Runtime;

use crate::{
    Result,
    images::{self, Image},
    measure::{Sample, median},
    site::{Host, Site, Tool, Work},
    table::Table,
};

const IMAGES: u64 = 40;

pub struct Bench<'a> {
    pub runtime: &'a Runtime,
    pub runs: u8,
    pub peers: bool,
}

/// One piece of work, and the state that it starts from.
#[derive(Clone, Copy)]
struct Job<'a> {
    work: Work,
    images: &'a [Image],
    cached: &'a [Image],
    is_far: bool,
}

impl Bench<'_> {
    pub fn cold(&self) -> Result<Table> {
        let job =
            Job { work: Work::Sync, images: &images::applications(IMAGES, 1), cached: &[], is_far: true };
        self.compare("Cold sync", job, &[Tool::Mirrorplan, Tool::WithReferrers])
    }

    pub fn unchanged(&self) -> Result<Table> {
        let images = &images::applications(IMAGES, 1);
        let job = Job { work: Work::Sync, images, cached: images, is_far: true };
        self.compare("Sync, nothing changed", job, &[Tool::Mirrorplan, Tool::WithReferrers])
    }

    pub fn check(&self) -> Result<Table> {
        let images = &images::applications(IMAGES, 1);
        self.compare(
            "Check, all cached",
            Job { work: Work::Check, images, cached: images, is_far: true },
            &[Tool::Mirrorplan],
        )
    }

    pub fn new_tag(&self) -> Result<Table> {
        let [cached, images] = &[1, 2].map(|version| images::applications(IMAGES, version));
        let job = Job { work: Work::Sync, images, cached, is_far: true };
        self.compare("New tags on cached base layers", job, &[Tool::Mirrorplan])
    }

    pub fn large(&self) -> Result<Table> {
        let job = Job { work: Work::Sync, images: &[images::large()], cached: &[], is_far: false };
        self.compare("One 1 GiB layer, no delay", job, &[Tool::Mirrorplan])
    }

    pub fn growth(&self) -> Result<Table> {
        let mut table = Table::new("Growth, with at most 1,024 open files", "Job");
        for (work, counts) in [(Work::Sync, [IMAGES, 10 * IMAGES]), (Work::Check, [1_000, 10_000])] {
            let mut first = None;
            for count in counts {
                let (name, images) = match work {
                    Work::Sync => ("Cold sync", images::applications(count, 1)),
                    Work::Check => ("Check", images::many_tags(count)),
                };
                let cached = if work == Work::Check { images.as_slice() } else { &[] };
                for sample in
                    self.medians(Job { work, images: &images, cached, is_far: true }, &[Tool::Mirrorplan])?
                {
                    table.add(
                        format!("{name} of {count} images"),
                        sample,
                        Some(*first.get_or_insert(sample.time)),
                    );
                }
            }
        }
        Ok(table)
    }

    fn compare(&self, title: &str, job: Job, ours: &[Tool]) -> Result<Table> {
        let tools = [ours, if self.peers { &[Tool::Crane, Tool::Skopeo] } else { &[] }].concat();
        let rows: Vec<_> = tools.iter().zip(self.medians(job, &tools)?).collect();
        let crane = rows.iter().find(|(tool, _)| **tool == Tool::Crane).map(|(_, sample)| sample.time);
        let mut table = Table::new(title, "Tool");
        rows.into_iter().for_each(|(tool, sample)| table.add(tool.name(), sample, crane));
        Ok(table)
    }

    /// The tools take turns, so that a slow moment of the machine does not fall on one alone.
    fn medians(&self, job: Job, tools: &[Tool]) -> Result<Vec<Sample>> {
        let source =
            Host::start(self.runtime, job.is_far, if job.work == Work::Sync { job.images } else { &[] })?;
        let is_read_only = std::ptr::eq(job.images, job.cached);
        let (mut samples, mut kept) = (vec![Vec::new(); tools.len()], None);
        for _ in 0..self.runs {
            for (tool, samples) in tools.iter().zip(&mut samples) {
                let target =
                    kept.take().map_or_else(|| Host::start(self.runtime, job.is_far, job.cached), Ok)?;
                samples.push(Site { source: &source, target: &target }.measure(*tool, job.work, job.images)?);
                if job.work == Work::Sync {
                    self.runtime.block_on(target.registry.verify(job.images))?;
                }
                kept = is_read_only.then_some(target);
            }
        }
        Ok(samples.into_iter().map(median).collect())
    }
}
