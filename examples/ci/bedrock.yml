# Amazon Bedrock with no stored key. The role trusts GitHub's OIDC provider for this repository's
# subjects (pull_request, and ref:refs/heads/gh-readonly-queue/* for a merge queue), and is allowed
# bedrock:InvokeModel alone. In registry.toml:
#   [models.default]
#   name = "bedrock/MODEL_ID"
#   provider = { aws_region_name = "us-east-1" }
name: registry
on: [pull_request, merge_group]
permissions:
  contents: read
  pull-requests: write
  id-token: write
jobs:
  registry:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: aws-actions/configure-aws-credentials@v6
        with:
          role-to-assume: ${{ vars.BEDROCK_ROLE_ARN }}
          aws-region: us-east-1
      - uses: __OWNER__/__REPOSITORY__@__COMMIT__ # the repository that you installed registry from
