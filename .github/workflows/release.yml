# Publishes a release when a tag such as v1.2.3 is pushed:
#   ghcr.io/OWNER/REPOSITORY:VERSION                  the image, for amd64 and arm64, with its SBOM
#   oci://ghcr.io/OWNER/charts/capacity-exporter      the chart
#   a GitHub release                                  the wheel, the chart, install.yaml, the SBOMs and SHA256SUMS
# The image, the chart and SHA256SUMS are signed with this workflow's identity, so there is no key to keep.
# GitHub makes a new package private: after the first release, make both packages public in their settings.
#
# This workflow has been linted with actionlint, but it has not yet been run on GitHub.
name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  names:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      contents: read
    outputs:
      version: ${{ steps.names.outputs.version }}
      image: ${{ steps.names.outputs.image }}
      charts: ${{ steps.names.outputs.charts }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Check the tag, and name the image and the chart
        id: names
        run: |
          version=$(python3 -c 'import tomllib; print(tomllib.load(open("pyproject.toml", "rb"))["project"]["version"])')
          if [[ "$GITHUB_REF_NAME" != "v$version" ]]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but pyproject.toml has the version $version."
            exit 1
          fi
          # A registry takes only lower-case names.
          repository=$(tr '[:upper:]' '[:lower:]' <<< "$GITHUB_REPOSITORY")
          {
            echo "version=$version"
            echo "image=ghcr.io/$repository"
            echo "charts=ghcr.io/${repository%/*}/charts"
          } >> "$GITHUB_OUTPUT"

  test:
    needs: names
    permissions:
      contents: read
    uses: ./.github/workflows/ci.yml

  publish:
    needs: [names, test]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write # to create the release
      packages: write # to push the image and the chart
      id-token: write # to sign them
    defaults:
      run:
        shell: bash # with pipefail
    env:
      VERSION: ${{ needs.names.outputs.version }}
      IMAGE: ${{ needs.names.outputs.image }}
      CHARTS: ${{ needs.names.outputs.charts }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: docker/setup-qemu-action@96fe6ef7f33517b61c61be40b68a1882f3264fb8 # v4.2.0
        with:
          platforms: arm64
          cache-image: false # a release must not take what another run has cached
      - uses: sigstore/cosign-installer@6f9f17788090df1f26f669e9d70d6ae9567deba6 # v4.1.2

      - name: Build the wheel, the chart and install.yaml
        run: |
          make dist IMAGE="$IMAGE" REPOSITORY="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          .venv/bin/python -m tests.support.binaries helm >> "$GITHUB_PATH"

      - name: Log in to the registry
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"

      - name: Build, push and sign the image
        run: |
          docker buildx create --use
          docker buildx build . --platform linux/amd64,linux/arm64 --tag "$IMAGE:$VERSION" --push \
            --sbom=true --provenance=mode=max --metadata-file "$RUNNER_TEMP/image.json" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.version=$VERSION" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA"
          digest=$(jq --exit-status --raw-output '."containerimage.digest"' "$RUNNER_TEMP/image.json")
          for architecture in amd64 arm64; do
            docker run --rm --pull always --platform "linux/$architecture" "$IMAGE:$VERSION" --version
            docker buildx imagetools inspect "$IMAGE@$digest" --format '{{ json .SBOM }}' \
              | jq --exit-status ".\"linux/$architecture\".SPDX" > "dist/sbom-$architecture.spdx.json"
          done
          cosign sign --yes --recursive "$IMAGE@$digest"

      - name: Push and sign the chart
        run: |
          helm push "dist/capacity-exporter-$VERSION.tgz" "oci://$CHARTS" 2>&1 | tee "$RUNNER_TEMP/chart.log"
          digest=$(awk '$1 == "Digest:" { print $2 }' "$RUNNER_TEMP/chart.log")
          cosign sign --yes "$CHARTS/capacity-exporter@$digest"

      - name: Sign the files, and create the release
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum -- * > "$RUNNER_TEMP/SHA256SUMS"
          mv "$RUNNER_TEMP/SHA256SUMS" .
          cosign sign-blob --yes --bundle SHA256SUMS.sigstore.json SHA256SUMS
          awk -v version="$VERSION" '$1 == "##" { wanted = ($2 == version); next } wanted' ../CHANGELOG.md > "$RUNNER_TEMP/notes.md"
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --title "$VERSION" \
            --notes-file "$RUNNER_TEMP/notes.md" -- *
