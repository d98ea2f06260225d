from pathlib import Path


def test_lists_and_clears(command):
    assert "0 entries" in command("cache")[1]
    command("left.png right.png --stages cost,sgm")
    Path("cache/mine.h5").touch()
    listing = command("cache list")[1]
    assert "3 entries" in listing and "census" in listing and "paths=4" in listing and "penalty.p2=70" in listing
    assert "deleted 3 entries" in command("cache clear")[1]
    assert [path.name for path in Path("cache").iterdir()] == ["mine.h5"]
