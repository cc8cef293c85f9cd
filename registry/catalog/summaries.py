"""What `list` and `show` say of a prompt or a chain, as the data of their JSON."""

from typing import Any

from registry.catalog.catalog import Catalog
from registry.catalog.chains import ChainFolder, chain_ids, find_chain, inputs_of
from registry.catalog.prompts import PromptFolder
from registry.errors import Problem, collecting

Summary = dict[str, Any]


def listing(catalog: Catalog, problems: list[Problem]) -> tuple[list[Summary], list[Summary]]:
    """The prompts and the chains. No template or case is read; what is invalid is left out."""
    prompts, chains = [], []
    for id in catalog.ids:
        with collecting(problems):
            prompts.append(_prompt_row(catalog.prompt(id)))
    for id in chain_ids(catalog):
        with collecting(problems):
            if pipeline := find_chain(catalog, id):
                steps = [table.prompt for table in pipeline.config.steps]
                chains.append({**_chain_row(pipeline), "steps": steps})
    return prompts, chains


def prompt_details(prompt: PromptFolder, name: str | None) -> Summary:
    version = prompt.version(name)
    versions = [
        {"version": each, **prompt.metadata(each).model_dump(exclude={"judge_category"})}
        for each in filter(None, prompt.version_names)
    ]
    return {
        **_prompt_row(prompt),
        "version": name,
        "content_hash": prompt.content_hash(name),
        "risk_profile": prompt.metadata(name).risk_profile,
        "metadata": versions,
        "model": prompt.config.model,
        "inputs": sorted(inputs_of(version)),
        "untrusted": prompt.config.untrusted,
        "packs": prompt.config.packs,
        "cases": [case.name for case in prompt.cases],
        "files": [{"path": each.path, "text": each.text} for each in version.excerpts.values()],
    }


def chain_details(pipeline: ChainFolder) -> Summary:
    steps = [
        {
            "name": step.name,
            "prompt": step.prompt.id,
            "version": step.version.name,
            "inputs": table.inputs,
        }
        for step, table in zip(pipeline.steps, pipeline.config.steps, strict=True)
    ]
    return {
        **_chain_row(pipeline),
        "content_hash": pipeline.content_hash,
        "inputs": sorted(pipeline.inputs),
        "cases": [case.name for case in pipeline.cases],
        "steps": steps,
    }


def _prompt_row(prompt: PromptFolder) -> Summary:
    return {
        "id": prompt.id,
        "path": prompt.folder,
        "description": prompt.config.description or prompt.metadata(prompt.live).description,
        "live": None if prompt.is_vulnerable(prompt.live) else prompt.live,
        "versions": [*filter(None, prompt.version_names)],
        "labels": prompt.labels,
    }


def _chain_row(pipeline: ChainFolder) -> Summary:
    return {
        "id": pipeline.id,
        "path": pipeline.config_path,
        "description": pipeline.config.description,
    }
