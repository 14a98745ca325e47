"""The store's answers do not depend on what it was asked before."""

from collect_stats.history.database import transaction
from collect_stats.history.packing import pack
from collect_stats.history.store import HistoryStore, Selection
from tests.support.builders import entry, report
from tests.support.files import save


def test_kernels_at_a_commit_need_no_earlier_call_and_follow_what_is_added():
    def add(branch, commit, size):
        saved = save("report.json", report(entry("m", [("k", size)]), commit=commit))
        store.add(pack(saved, None), branch)

    def sizes():
        places = (("main", "c0"), ("main", "c1"), ("other", "c0"))
        return [store.detail_at(*place, "m").kernels[0].bytes for place in places]

    with transaction("history.db", write=True) as connection:
        store = HistoryStore(connection)
        add("main", "c0", 10)
        add("main", "c1", 20)
        add("other", "c0", 30)
        assert sizes() == [10, 20, 30]
        store.history(Selection("main", match="nothing", last=1))
        assert sizes() == [10, 20, 30]
        add("main", "c1", 40)
        assert sizes() == [10, 40, 30]
        assert store.detail_at("main", "c0", "absent").kernels is None
