import random
import re
import string

import pandas as pd
import pytest
from report_files import compile_latex, parse_markdown_texts

from bearingbench.report.latex import format_latex
from bearingbench.report.table import Score, Table

TEXTS = ["=<b>$x_{1}$ & 5% #1", r"[a](b) *c* `d` | \e ~~f~~ ^g", "007", "1e5", "2.50", "nan"]


def write_table(table, directory):
    table.write_csv(directory / "table.csv")
    return {"md": table.format_markdown(), "tex": format_latex(table, "name")}


@pytest.mark.parametrize("text", TEXTS)
def test_markdown_renders_user_text_verbatim(text, tmp_path):
    files = write_table(Table(f"({text}) x", [{"Name": text, text: text}], note=text), tmp_path)
    assert parse_markdown_texts(files["md"]) == [f"({text}) x", "Name", *[text] * 4]


def test_a_line_break_does_not_split_a_row(tmp_path):
    files = write_table(Table("Title", [{"Name": "a\nb\rc"}], "Note"), tmp_path)
    assert parse_markdown_texts(files["md"]) == ["Title", "Name", "a b c", "Note"]
    assert "a b c \\\\\n" in files["tex"]


def test_latex_escapes_cells_headers_and_caption(tmp_path):
    rows = [{"a_b": "[x] <1> 5%", "Score": "1.0 ± 0.1"}, {"a_b": r"*\~^|&"}]
    table = Table("R&D", rows, "Note.", file_note="No $ -- x_1.")
    assert write_table(table, tmp_path)["tex"].splitlines() == [
        r"% Requires \usepackage{booktabs}.",
        r"\begin{table}[!t]",
        r"\caption{R\&D}",
        r"\label{tab:name}",
        r"\centering\footnotesize\setlength{\tabcolsep}{0.5em}",
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"a\_b & Score \\",
        r"\midrule",
        r"{[}x] \textless{}1\textgreater{} 5\% & 1.0 $\pm$ 0.1 \\",
        r"{*}\textbackslash{}\textasciitilde{}\textasciicircum{}\textbar{}\& &  \\",
        r"\bottomrule",
        r"\end{tabular}\par\smallskip",
        r"\parbox[t]{30.6em}{\raggedright\strut Note. No \$ -{}- x\_1.\strut}",
        r"\end{table}",
    ]


def test_the_best_score_of_each_group_is_bold_with_ties():
    cells = [
        Score("9.5 ± 1.0"),
        Score("10.0"),
        "99.0",
        Score("n/a"),
        *map(Score, "554"),
        Score("7"),
    ]
    rows = [{"Name": "x", "Score": cell} for cell in cells]
    table = Table("Title", rows, groups={0: "first", 4: "second", 7: "single"})
    assert table.bold_cells == {(1, 1), (4, 1), (5, 1)}
    assert re.findall(r"textbf\{(.*?)\}", format_latex(table, "name")) == ["10.0", "5", "5"]


def generate_table(rng, row_count, column_count, max_name_length):
    alphabets = ["abcdefghijklmnopqrstuvwxyz-+ ", "WM@%", string.printable, "模型Жукβąþé«ß—😀 a"]

    def generate_name():
        characters = rng.choices(rng.choice(alphabets), k=rng.randint(1, max_name_length))
        return "".join(characters)

    def generate_cell(kind):
        score = f"{rng.uniform(0, 100):.1f}"
        formats = [score, f"{score} ± 10.0", f"{score} simulated ({score} to 100.0)"]
        return Score(formats[kind]) if kind < len(formats) else generate_name()

    kinds = {generate_name(): rng.randrange(4) for _ in range(column_count)}
    rows = [
        {"Name": generate_name()} | {name: generate_cell(kind) for name, kind in kinds.items()}
        for _ in range(row_count)
    ]
    groups = {start: generate_name() for start in range(0, row_count, 5)}
    return Table(generate_name(), rows, generate_name(), groups=groups, reference_rows={1})


def test_tables_of_any_shape_and_text_fit_an_ieee_page(tmp_path):
    rng = random.Random(0)
    shapes = [(1, 1, 200), (3, 1, 8), (3, 2, 20), (6, 60, 12), (120, 3, 40), (12, 9, 150)]
    tables = [generate_table(rng, *shape) for shape in shapes]
    for table in tables:
        shown = [column for panel in table.panels for column in list(panel.widths)[1:]]
        assert shown == list(range(1, len(table.columns)))
    sources = [format_latex(table, f"t{index}") for index, table in enumerate(tables)]
    assert compile_latex(tmp_path, sources) == []


def test_csv_has_no_formulas_and_fills_missing_cells(tmp_path):
    write_table(Table("Title", [{"Name": "=1+1"}, {"Name": "007", "@x": "-1.5"}]), tmp_path)
    assert not re.search(r'(^|,)"?[=@]', (tmp_path / "table.csv").read_text(), re.M)
    frame = pd.read_csv(tmp_path / "table.csv", dtype=str, keep_default_na=False)
    assert frame.to_numpy().tolist() == [["'=1+1", ""], ["007", "-1.5"]]
