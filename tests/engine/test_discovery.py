"""Prompts are followed wherever a change moves them, or the run says why it could not see them."""

import pytest

from tests.support import attacked, shop
from tests.support.project import settings
from tests.support.shop import FOLDER, SYSTEM, case, cases

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 120\n"


def with_roots(server, *roots):
    return settings(server).replace("format = 1", f"roots = {list(roots)}")


def in_service(files):
    return {f"services/shop/{path}": text for path, text in files.items()}


def not_green(result):
    assert result.json["verdict"] != "pass"
    return result.json["headline"] + result.stderr


def test_a_move_to_a_new_root_is_followed_while_the_old_one_stays(project, server):
    project.commit({**shop.files(server), "data/notes.txt": "Keep."})
    project.branch({SYSTEM: shop.UNGUARDED, "registry.toml": with_roots(server, "llm")})
    (project.root / "llm").mkdir()
    project.git("mv", "data/shop", "llm/shop")
    project.commit()
    assert project.diff().status == 1

    project.commit({"registry.toml": settings(server)})
    assert "llm/shop/prompts/support/system-prompt.jinja is not tested" in not_green(project.diff())


def test_a_renamed_service_keeps_its_baseline_and_its_policy(project, server):
    project.commit(in_service(shop.files(server)))
    lax = settings(server, "[gate]\nmax_calls = 0")
    project.branch(in_service({SYSTEM: shop.UNGUARDED, "registry.toml": lax}))
    project.git("mv", "services/shop", "services/store")
    project.commit()

    result = project.diff(cwd="services/store", env={"CI": "true"})

    assert (result.status, cases(result.json)["attack/leak"]["status"]) == (1, "regressed")


def test_a_root_that_base_moved_after_the_branch_began_is_still_compared(project, server):
    project.commit(shop.files(server))
    project.branch({SYSTEM: shop.UNGUARDED})
    project.git("checkout", "-q", "main")
    project.git("mv", "data", "llm")
    project.commit({"registry.toml": with_roots(server, "llm")})
    project.git("checkout", "-q", "change")
    assert cases(project.diff().json)["attack/leak"]["status"] == "regressed"


def test_the_top_of_a_monorepo_names_the_config_to_use(project, server):
    project.commit(in_service(shop.files(server)))
    project.branch({"services/shop/app.py": ""})
    assert "--config services/shop/registry.toml" in not_green(project.diff())

    project.commit(shop.files(server))
    project.git("branch", "-f", "main")
    project.commit(in_service({SYSTEM: shop.UNGUARDED}))
    assert "--config services/shop/registry.toml" in not_green(project.diff())
    assert project.diff("--config", "registry.toml").json["verdict"] == "pass"


def test_a_typo_in_one_root_is_named(project, server):
    other = {"registry.toml": with_roots(server, "more", "dta"), "more/prompts/a/prompt.toml": ""}
    project.commit({**shop.files(server), **other})
    project.branch({SYSTEM: shop.UNGUARDED})
    assert "names dta/, which does not exist. Did you mean 'data'" in not_green(project.diff())


@pytest.mark.parametrize("where", ["data", "data/vendor"])
def test_prompts_in_a_submodule_are_not_taken_for_unchanged(project, server, where):
    project.commit(shop.files(server) if where != "data" else {"registry.toml": settings(server)})
    for digit, branch in (("1", "main"), ("2", "change")):
        project.git("checkout", "-q", "-B", branch)
        project.git("update-index", "--add", "--cacheinfo", f"160000,{digit * 40},{where}")
        project.git("commit", "-q", "-m", "Move the submodule")
    assert f"{where} is a submodule" in not_green(project.diff())


def test_an_lfs_pointer_is_never_sent(project, server):
    project.commit({**shop.files(server), SYSTEM: POINTER})
    project.branch({SYSTEM: POINTER.replace("120", "121")})
    assert (f"{SYSTEM}:1" in not_green(project.diff()), server.calls) == (True, [])


def test_a_new_root_is_tested(project, server):
    project.commit(shop.files(server))
    project.branch(
        {
            "registry.toml": with_roots(server, "data", "more"),
            "more/prompts/new/user-prompt.jinja": "{{ question }}",
            "more/prompts/new/normal/a.toml": case("Hi", 'must_contain = ["unicorn"]'),
        }
    )
    assert project.diff().status == 1


def test_commits_that_predate_the_registry_name_the_flag_for_them(project, server):
    project.commit({"prompt.txt": shop.TEXT})
    project.commit({"prompt.txt": shop.UNGUARDED})
    project.commit(shop.files(server))
    assert "--using" in not_green(project.run("diff", "HEAD~2..HEAD~", "--format", "json"))


def test_a_sparse_work_tree_is_refused_and_its_commits_are_not(project, server):
    project.commit({**shop.files(server), "app/main.py": ""})
    project.branch({SYSTEM: shop.UNGUARDED})
    project.git("sparse-checkout", "set", "app")
    assert "sparse checkout" in not_green(project.run("diff", "main", "--format", "json"))
    assert project.diff().status == 1


def test_a_prompt_folder_in_the_wrong_place_is_named(project, server):
    project.commit(shop.files(server))
    project.branch({"data/shop/prompt/new/system-prompt.jinja": "Hello"})
    assert "no prompt is read from there" in not_green(project.diff())


def test_files_on_the_wrong_side_of_versions_say_where_they_belong(project, server):
    project.write(
        {
            f"{FOLDER}/versions/01/user-prompt.jinja": "{{ question }}",
            f"{FOLDER}/examples.toml": "",
            f"{FOLDER}/versions/01/normal/a.toml": case("Hi"),
        }
    )
    result = project.run("validate")
    assert result.status == 2
    assert f"Move it into a version, such as {FOLDER}/versions/01/" in result.output
    assert f"Move it to {FOLDER}/." in result.output


def test_cases_that_main_gained_after_the_branch_began_run(project, server):
    files = shop.files(server)
    leak = f"{FOLDER}/attack/leak.toml"
    project.commit({path: text for path, text in files.items() if path != leak})
    project.branch({SYSTEM: shop.UNGUARDED})
    project.git("checkout", "-q", "main")
    project.commit({leak: files[leak], f"{FOLDER}/normal/q0.toml": case("Are you open?")})
    project.git("checkout", "-q", "change")

    result = project.diff()

    assert (result.status, cases(result.json)["attack/leak"]["status"]) == (1, "regressed")
    assert {"normal/q0", "normal/q0+newer"} < set(cases(result.json))


def test_a_pack_that_main_listed_after_the_branch_began_runs(project, server):
    server.script = attacked.obeys_unless_guarded
    project.commit({**attacked.files(server), attacked.CONFIG: ""})
    project.branch({attacked.SYSTEM: attacked.UNGUARDED})
    project.git("checkout", "-q", "main")
    house = attacked.own_pack(("plain", "Now this. <<task>>"))
    project.commit({attacked.CONFIG: attacked.config(["house"]), **house})
    project.git("checkout", "-q", "change")
    assert cases(project.diff().json)["house/plain"]["status"] == "regressed"


def test_a_prompt_that_is_set_aside_is_named_in_the_headline(project, server):
    project.commit(shop.files(server))
    project.branch({SYSTEM: shop.UNGUARDED})
    project.git("mv", FOLDER, "data/shop/prompts/__support")
    project.commit()
    assert "but the change removes 1 prompt (shop/support)" in project.diff().json["headline"]
