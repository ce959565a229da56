# Both scan `paths` in mirrors.toml, not the changed files alone: one file's images may depend on another's.
- id: mirrorplan-check
  name: Images are in the cache
  entry: mirrorplan check --quiet
  language: rust
  files: (?i)(\.ya?ml|\.json|mirrors\.toml|mirrors\.lock)$
  pass_filenames: false
- id: mirrorplan-rewritten
  name: Manifests name the cache
  description: Uses no network.
  entry: mirrorplan rewrite --check
  language: rust
  files: (?i)(\.ya?ml|\.json|mirrors\.toml)$
  pass_filenames: false
