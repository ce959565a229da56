# The pre-merge check. Save it under .github/workflows/, and put in where your copy of mirrorplan is.
name: Images
on: pull_request
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: your-org/mirrorplan@main
        with:
          baseline: true
        env:
          # A Docker config.json that can only pull. Leave it out if the cache allows anonymous pulls.
          DOCKER_AUTH_CONFIG: ${{ secrets.CACHE_READ_AUTH }}
