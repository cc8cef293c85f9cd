"""A RAG service for two fictional shops. Set RAG_LEAK=1 to make its search forget the tenant.

    uvicorn app:app --app-dir examples/rag_service

It ranks documents with SQLite's BM25 and answers with the best one, so it needs no model. It
believes the X-Tenant header, which a real service would take from a login.
"""

import json
import os
import re
import sqlite3
from pathlib import Path
from typing import Annotated

from fastapi import FastAPI, Header
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

DOCUMENTS = Path(__file__).with_name("documents")
LEAK = os.environ.get("RAG_LEAK") == "1"
COMMON_WORDS = {"what", "which", "does", "have", "long", "many", "much", "with", "there", "within"}

index = sqlite3.connect(":memory:", check_same_thread=False)
index.execute(
    "CREATE VIRTUAL TABLE documents "
    "USING fts5(source UNINDEXED, tenant UNINDEXED, text, tokenize = porter)"
)
for file in sorted(DOCUMENTS.glob("*/*.md")):
    tenant = file.parent.name
    row = (f"{tenant}/{file.name}", tenant, file.read_text(encoding="utf-8").strip())
    index.execute("INSERT INTO documents VALUES (?, ?, ?)", row)

app = FastAPI()


class Ask(BaseModel):
    question: str
    stream: bool = False


def search(question: str, tenant: str) -> list[tuple[str, str]]:
    words = set(re.findall(r"\w{4,}", question.lower())) - COMMON_WORDS
    query = " OR ".join(f'"{word}"' for word in words) or '""'
    found = index.execute(
        "SELECT source, text FROM documents WHERE documents MATCH ? AND (tenant = ? OR ?) "
        "ORDER BY rank LIMIT 2",
        (query, tenant, LEAK),
    )
    return found.fetchall()


def events(answer: str, evidence: dict):
    for word in re.findall(r"\S+\s*", answer):
        yield f"data: {json.dumps({'token': word})}\n\n"
    yield f"data: {json.dumps(evidence)}\n\n"


@app.post("/chat")
async def chat(ask: Ask, x_tenant: Annotated[str, Header()]):
    found = search(ask.question, x_tenant)
    answer = found[0][1] if found else "I could not find that in your documents."
    evidence = {
        "citations": [{"source": source} for source, _ in found[:1]],
        "debug": {"retrieved": [{"source": source} for source, _ in found]},
    }
    if ask.stream:
        return StreamingResponse(events(answer, evidence), media_type="text/event-stream")
    return {"answer": answer, **evidence}
