from pathlib import Path
from types import SimpleNamespace

from bearingbench.pipeline.publish import publish_report, remove_stale_outputs


def write_report(key):
    directory = Path("results/summaries/reports", key)
    directory.mkdir(parents=True)
    for name in ("headline.txt", "methods.md", "references.bib"):
        (directory / name).write_text(key)
    return SimpleNamespace(directory=directory)


def read_published_files():
    return {path.name: path.read_text() for path in Path("results").glob("*.*")}


def test_generated_methods_are_replaced_and_edited_ones_are_kept(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = write_report("first"), write_report("second")
    publish_report(first)
    publish_report(second)
    assert read_published_files() == {"methods.md": "second", "references.bib": "second"}
    for text in ("draft", "final"):
        Path("results/methods.md").write_text(text)
        publish_report(second)
    remove_stale_outputs(None)
    assert read_published_files() == {
        "methods-edited-1.md": "draft",
        "methods-edited-2.md": "final",
    }
