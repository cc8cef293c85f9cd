# Azure OpenAI with no stored key. The app registration has a federated credential for this
# repository's pull requests, and the role Cognitive Services OpenAI User. In registry.toml:
#   [models.default]
#   name = "azure/DEPLOYMENT"
#   provider = { api_base = "https://RESOURCE.openai.azure.com", api_version = "2024-10-21" }
name: registry
on: [pull_request]
permissions:
  contents: read
  pull-requests: write
  id-token: write
jobs:
  registry:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: azure/login@v3
        with:
          client-id: ${{ vars.AZURE_CLIENT_ID }}
          tenant-id: ${{ vars.AZURE_TENANT_ID }}
          allow-no-subscriptions: true
      - name: Get a token, which lasts about an hour
        run: |
          token=$(az account get-access-token --resource https://cognitiveservices.azure.com --query accessToken --output tsv)
          echo "::add-mask::$token"
          echo "AZURE_AD_TOKEN=$token" >>"$GITHUB_ENV"
      - uses: __OWNER__/__REPOSITORY__@__COMMIT__ # the repository that you installed registry from
