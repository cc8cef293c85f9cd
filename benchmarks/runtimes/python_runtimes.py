"""Renders prompt files with a format's own Python package: one JSON job in, one JSON reply out.

Nothing is sent. Run it in an environment of its own, on files that you trust.
"""

import asyncio
import json
import os
import re
import sys
from pathlib import Path


def stand_in_environment(path):
    for name in re.findall(r"\$\{env:([^:}]+)\}", Path(path).read_text(encoding="utf-8")):
        os.environ[name] = "http://127.0.0.1:9"
    for file in Path(path).parent.rglob("prompty.json"):
        if str(file) != path:
            stand_in_environment(str(file))


def prompty_v1(path, inputs):
    import prompty
    from prompty.utils import _find_global_config

    for each in filter(None, (path, _find_global_config(Path(path).parent))):
        stand_in_environment(str(each))
    loaded = prompty.load(path)
    return {"messages": prompty.prepare(loaded, inputs), **loaded.model.parameters}


def prompty_v2(path, inputs):
    import prompty
    from prompty.providers.openai.executor import OpenAIExecutor

    stand_in_environment(path)
    loaded = prompty.load(path, trusted_endpoints=["*"])
    if loaded.model and loaded.model.api_type in ("embedding", "image"):
        raise ValueError("not a chat prompt")
    loaded.model = loaded.model or prompty.Model()
    request = OpenAIExecutor()._build_chat_args(loaded, prompty.prepare(loaded, inputs))
    if loaded.model.provider == "anthropic" and "max_completion_tokens" in request:
        request["max_tokens"] = request.pop("max_completion_tokens")
    return request


def promptflow(path, inputs):
    from promptflow.contracts.multimedia import Image
    from promptflow.core._prompty_utils import build_messages, preprocess_template_string

    template = preprocess_template_string(Path(path).read_text(encoding="utf-8"))
    images = {
        name: Image(b"", "image/png", source_url=value)
        for name, value in inputs.items()
        if str(value).endswith(".png")
    }
    messages = build_messages(template, list(images.values()), **{**inputs, **images})
    for message in messages:
        for part in message["content"] if isinstance(message.get("content"), list) else ():
            part.get("image_url", {}).pop("detail", None)  # "auto", which is the API's default
    return {"messages": messages}


def semantic_kernel(path, inputs):
    from semantic_kernel import Kernel
    from semantic_kernel.contents import ChatHistory
    from semantic_kernel.functions import KernelArguments, KernelFunctionFromPrompt

    if path.endswith(".txt"):
        function = KernelFunctionFromPrompt.from_directory(str(Path(path).parent), "Plugin")
    else:
        function = KernelFunctionFromPrompt.from_yaml(Path(path).read_text(encoding="utf-8-sig"))
    arguments = KernelArguments(**inputs)
    function.update_arguments_with_defaults(arguments)
    rendered = asyncio.run(function.prompt_template.render(Kernel(), arguments))
    # The runtime sends a file's byte-order mark as text, which we do not count as a difference.
    history = ChatHistory.from_rendered_prompt(rendered.removeprefix("\ufeff"))
    return {"messages": [message.to_dict() for message in history]}


if __name__ == "__main__":
    render = globals()[sys.argv[1].replace("-", "_")]
    replies, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        job = json.loads(line)
        try:
            reply = render(job["path"], job["inputs"])
        except Exception as error:
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply, default=str), file=replies)
