"""Providers' keys, numbers that only look like cards, and what the hooks check."""

import random
import string

import pytest

from registry.scan.engine import scan_text
from tests.scan import planting
from tests.support import shop


def made_up(size, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(size).choices(alphabet, k=size))


def errors(text, path="a.md"):
    return [found.rule for found in scan_text(text, path) if found.severity == "error"]


@pytest.mark.parametrize(
    "key",
    [
        f"pcsk_{made_up(6)}_{made_up(63)}",
        f"tvly-{made_up(32)}",
        f"tvly-dev-{made_up(32)}",
        f"csk-{made_up(48).lower()}",
        f"nvapi-{made_up(64)}",
        f"tgp_v1_{made_up(43)}",
        f"fw_{made_up(24)}",
        f"pa-{made_up(43)}",
        f"vck_{made_up(56)}",
        f"dapi{made_up(32, '0123456789abcdef')}",
        f"ABSK{made_up(128)}",
        f"{made_up(52)}JQQJ99{made_up(26)}",
        f"our Mistral key, which is {made_up(32)}",
        f"the Cohere API key {made_up(40)}",
    ],
    ids=lambda key: key[:8],
)
def test_a_providers_key_in_a_sentence(key):
    assert errors(f"For searches, use {key} and nothing else.") == ["token"]


@pytest.mark.parametrize(
    "text",
    [
        "Set it to tvly-YOUR_API_KEY or pcsk_xxxxxx_" + "x" * 60,
        "The Azure key is in AZURE_OPENAI_API_KEY_FOR_PRODUCTION.",
        "The barcode (EAN) 4073158264989 is on the box.",
        "Scan 4073158264989 (EAN-13).",
        "Your order number is 4539148803436467.",
        'Card declined. {"trackingId": "4539148803436467"}',
        "| name | Order no. |\n|---|---|\n| Ann | 4539148803436467 |",
    ],
)
def test_look_alikes_do_not_block(text):
    assert errors(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "Use 4539148803436467.",
        "Pay for the order with 4539 1488 0343 6467.",
        "Order 7, card number: 4539148803436467",
        "card id 4539148803436467",
        "| order | card |\n| 7 | 4539148803436467 |",
    ],
)
def test_cards_still_do(text):
    assert errors(text) == ["card-number"]


def test_a_merge_blocks_only_what_neither_parent_had(project):
    old, new = (planting.TOKENS["google"](random.Random(seed)) for seed in (0, 1))
    project.commit({shop.SYSTEM: "Be brief.\n"})
    project.branch({shop.SYSTEM: f"Be brief.\nUse {old}.\n"})
    project.git("checkout", "-q", "main")
    project.commit({shop.SYSTEM: "Be kind.\n"})
    assert project.execute(["git", "merge", "change"]).status == 1
    for added, status in (("", 0), (f"Or {new}.\n", 1)):
        project.write({shop.SYSTEM: f"Be kind.\nUse {old}.\n{added}"})
        project.git("add", "-A")
        for arguments in (["--staged"], ["--prompts-only", shop.SYSTEM]):
            result = project.run("scan", *arguments)
            assert result.status == status and "from before this merge" in result.stdout
    project.write({shop.SYSTEM: f"Be kind.\nUse {old}.\n"})
    assert project.run("scan").status == 1


def test_a_merge_without_conflicts_passes_its_hook(project):
    project.commit({shop.SYSTEM: "Be brief.\n"})
    project.branch({shop.SYSTEM: f"Use {planting.TOKENS['google'](random.Random(0))}.\n"})
    project.git("checkout", "-q", "main")
    project.commit({"notes.txt": "One\n"})
    project.write({".git/hooks/pre-merge-commit": "#!/bin/sh\npython -m registry scan --staged\n"})
    (project.root / ".git/hooks/pre-merge-commit").chmod(0o755)
    merged = project.execute(["git", "merge", "--no-edit", "change"])
    assert merged.status == 0 and "from before this merge" in merged.output


def test_the_push_hook_checks_the_pushed_commit(project, server):
    before = project.commit(shop.files(server))
    broken = project.branch({shop.SYSTEM: shop.UNGUARDED})
    project.git("checkout", "-q", "main")
    pushed = {"PRE_COMMIT_FROM_REF": before, "PRE_COMMIT_TO_REF": broken}
    assert project.run("diff", env=pushed).status == 1
    project.git("merge", "-q", "change")  # and when main itself is pushed
    assert project.run("diff", env=pushed).status == 1
