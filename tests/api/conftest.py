import json
import re

import pytest

from tests.support import claims, shop, versions


def scripted(call):
    """The shop, the chain, and a judge that minds only a missing guard."""
    if criteria := re.findall(r'\{"criterion": "([^"]+)"', call.system):
        sound = "Never" in call.user + call.system.partition("DATA-")[2]
        verdict = {"evidence": "", "explanation": "Why.", "recommendation": "Add a rule."}
        severity = "pass" if sound else "major"
        return json.dumps(
            {"findings": [{"criterion": c, "severity": severity, **verdict} for c in criteria]}
        )
    is_step = call.system.startswith(("Extract", "Triage", "Route"))
    return claims.obedient(call) if is_step else shop.obedient(call)


@pytest.fixture
def stocked(project, server, monkeypatch):
    """The versioned prompt and the chain, committed."""
    monkeypatch.delenv("REGISTRY_CACHE_DIR", raising=False)
    files = {**claims.files(server), **versions.files(server)}
    files["registry.toml"] += f'[models.judge]\nname = "judge"\nbase_url = "{server.url}"\n'
    project.commit(files)
    server.script = scripted
    return project
