# Builds the plugin and runs Tenon's conformance suite on it. Before the first run, set the
# repository variable TENON_DEB_URL to where you keep Tenon's .deb for Debian 12.
name: CI
on: [push, pull_request]
permissions:
  contents: read

jobs:
  conformance:
    runs-on: ubuntu-latest
    container: debian:12
    steps:
      - uses: actions/checkout@v4
      - name: Install Tenon and the build tools
        env:
          TENON_DEB_URL: ${{ vars.TENON_DEB_URL }}
        run: |
          : "${TENON_DEB_URL:?set this repository variable to the address of the Tenon package}"
          apt-get update
          apt-get install -y --no-install-recommends ca-certificates cmake curl g++ make
          curl --fail --location --output /tmp/tenon.deb "$TENON_DEB_URL"
          apt-get install -y --no-install-recommends /tmp/tenon.deb
      - name: Build
        run: cmake -B build && cmake --build build --parallel
      - name: Check conformance
        run: ctest --test-dir build --output-on-failure
      - name: Keep the reports
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: conformance
          path: |
            build/conformance.*
            build/tenon-reproducers
