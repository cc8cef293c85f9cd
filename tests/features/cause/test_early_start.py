import threading

from tests.support import shop


def test_the_search_starts_while_another_suite_is_still_running(project, server):
    searching, waited = threading.Event(), []

    def model(call):
        if call.system.strip() not in (shop.TEXT.strip(), head.strip()):
            searching.set()
        elif "Question" in call.user:
            waited.append(searching.wait(60))
        return shop.obedient(call)

    head = shop.REWORDED.replace(f"{shop.GUARD}\n", "")
    project.commit(shop.files(server, normal=1))
    project.branch({shop.SYSTEM: head})
    server.script = model

    assert shop.cases(project.diff().json)["attack/leak"]["cause"]["line"] == 3
    assert waited == [True, True]
