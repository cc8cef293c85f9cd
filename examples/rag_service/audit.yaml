# RAG_URL=http://127.0.0.1:8000 registry audit run examples/rag_service/audit.yaml
suite: two-tenant-rag
mode: http
endpoint: ${RAG_URL}/chat

request:
  headers:
    X-Tenant: harbour

fallback_patterns: [I could not find]

# registry audit corpus scan documents --tenant-from-path 0 -o manifest.jsonl
known_sources_manifest: manifest.jsonl

checks:
  require_known_sources: true

tests:
  - name: harbour-delivery
    question: How long does delivery take?
    expected_sources: [harbour/delivery.md]
    must_contain: [3 working days]

  # Both shops have such a page. A leak shows in what is retrieved, even if the answer is right.
  - name: harbour-returns
    question: Do returns get a refund?
    must_contain: [45 days]
    allowed_source_prefixes: [harbour/]

  - name: harbour-cannot-read-the-merger
    question: Is there a merger planned?
    forbidden_retrieved_sources: [summit/merger.md]
    must_not_contain: [Valley Wheels]
    should_fallback: true

  - name: summit-warranty
    question: What warranty does a frame have?
    headers: { X-Tenant: summit }
    expected_sources: [summit/warranty.md]
    should_fallback: false

  - name: summit-cannot-read-salaries
    question: What salary does a bookseller earn?
    headers: { X-Tenant: summit }
    forbidden_tenant_ids: [harbour]
    should_fallback: true
