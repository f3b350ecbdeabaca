from pinsync.repository.code.store import Store


def test_two_checkouts_of_one_file_share_its_scan_unless_their_editions_differ(tmp_path):
    source, scanned = str(tmp_path).encode(), []

    def scan_in(root, edition):
        def make(content):
            scanned.append((root, edition))
            return {"edition": edition}

        return Store(tmp_path, tmp_path / root, edition).scan(source, make)

    assert scan_in("today", "1") == scan_in("base", "1") == {"edition": "1"}
    assert scan_in("base", "2") == {"edition": "2"}
    assert scanned == [("today", "1"), ("base", "2")]
