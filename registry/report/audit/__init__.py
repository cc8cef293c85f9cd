"""The result of `registry audit`, in the formats that rag-agent-audit writes."""
