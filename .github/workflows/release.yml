# For a tag such as v1.1.0: builds the wheels, the .deb and the tarball, attaches them to a release, and
# publishes the wheels. The package index must know this workflow as a trusted publisher.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read

jobs:
  wheels:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        python: ["3.11", "3.12"]  # The second is for the stable ABI.
    container: python:${{ matrix.python }}-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: scripts/build-wheel.sh
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.python }}
          path: dist/*.whl

  packages:
    runs-on: ubuntu-latest
    container: debian:12
    steps:
      - uses: actions/checkout@v4
      - shell: bash
        run: |
          source scripts/setup.sh && cd "$GITHUB_WORKSPACE"
          install_packages build devices
          apt-get install -y --no-install-recommends dpkg-dev file
          cmake --preset release -DTENON_BUILD_TESTS=OFF
          cmake --build --preset release
          cpack --config build/release/CPackConfig.cmake
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: build/release/packages/tenon*.*

  publish:
    needs: [wheels, packages]
    runs-on: ubuntu-latest
    environment: release
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: files
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" files/* --repo "$GITHUB_REPOSITORY" --verify-tag
        env:
          GH_TOKEN: ${{ github.token }}
      - run: mkdir dist && mv files/*.whl dist/
      - uses: pypa/gh-action-pypi-publish@release/v1
