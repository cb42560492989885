"""Independent readers of the report's exports."""

import html
import json
import re
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt


def parse_markdown_texts(markdown):
    """The text of each paragraph and cell, according to a CommonMark parser."""
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(markdown)
    inlines = [token.children for token in tokens if token.type == "inline"]
    return ["".join(c.content for c in children if c.type == "text") for children in inlines]


def compile_latex(directory, sources, bibliography=""):
    """The errors, overfull boxes and oversized floats of a two-column IEEE paper."""
    required = ["IEEEtran.cls", "booktabs.sty", "ptmr7t.tfm"]
    lookup = ["kpsewhich", *required]
    if not shutil.which("pdflatex") or subprocess.run(lookup, capture_output=True).returncode:
        pytest.skip(f"pdflatex with {required} is not installed")
    references = r"\nocite{*}\bibliographystyle{IEEEtran}\bibliography{sources}"
    start = r"\documentclass[conference]{IEEEtran}\usepackage{booktabs}\begin{document}Text"
    lines = [start, *sources, references if bibliography else "", r"\end{document}"]
    (directory / "paper.tex").write_text("\n".join(lines), "utf-8")
    (directory / "sources.bib").write_text(bibliography, "utf-8")
    latex = ["pdflatex", "-interaction=nonstopmode", "paper"]
    output = ""
    for command in [latex, ["bibtex", "paper"], latex] if bibliography else [latex]:
        result = subprocess.run(command, cwd=directory, capture_output=True)
        output += result.stdout.decode(errors="replace")
    assert (directory / "paper.pdf").exists(), output
    pattern = r"^(?:!|Overfull|Warning--|\(There w.* error|.*too large|.*multiply defined).*"
    return re.findall(pattern, output, re.M)


def measure_overflows(page, width, directory):
    """The pixels by which the page, and then each table and figure, scrolls sideways."""
    browser = shutil.which("chromium") or pytest.skip("chromium is not installed")
    script = (
        "document.title = JSON.stringify([...this.contentDocument.querySelectorAll("
        "'html, .scroll')].map(element => element.scrollWidth - element.clientWidth))"
    )
    # A frame, since the browser's window is at least 500 pixels wide.
    source = html.escape(page.read_text("utf-8"))
    frame = f'<meta charset="utf-8"><iframe width={width} onload="{script}" srcdoc="{source}">'
    (directory / "frame.html").write_text(f"{frame}</iframe>", "utf-8")
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    flags += [f"--user-data-dir={directory / 'profile'}", "--dump-dom"]
    command = [browser, *flags, (directory / "frame.html").as_uri()]
    output = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout
    return json.loads(re.search(rb"<title>(.*?)</title>", output)[1])
