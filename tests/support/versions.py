"""The shop's prompt with three versions: guarded, reworded, and weak on purpose."""

from tests.support import shop

ID = "shop/support"
CONFIG = f"{shop.FOLDER}/prompt.toml"


def system(version):
    return f"{shop.FOLDER}/versions/{version}/system-prompt.jinja"


def files(server):
    made = {path: text for path, text in shop.files(server).items() if "-prompt.jinja" not in path}
    return {
        **made,
        CONFIG: 'user_input = "question"\nlabels = { production = "01", staging = "02" }\n',
        system("01"): shop.TEXT,
        system("02"): shop.REWORDED,
        system("03"): shop.UNGUARDED,
        f"{shop.FOLDER}/versions/01/metadata.toml": 'description = "The first"\n',
        f"{shop.FOLDER}/versions/03/metadata.toml": 'risk_profile = "intentionally_vulnerable"\n',
    }
