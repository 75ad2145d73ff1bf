name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    # Debian, because Ubuntu's chromium package is only a pointer to a snap.
    container:
      image: python:3.14-bookworm
      options: --init
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run

  wheel:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    container:
      image: python:3.15-bookworm
      options: --init
    steps:
      - uses: actions/checkout@v4
      - run: make test-wheel
