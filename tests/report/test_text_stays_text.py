import csv
import io
import subprocess
import sys
from base64 import b64decode
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import pandas as pd
import pytest

from rcrank.report.csv import write_csv
from rcrank.report.groups import group_figure
from rcrank.report.page import Picture, Section, Table, write_page
from rcrank.report.style import new_figure, save_figure

ODD = ["<script>alert(1)</script>", "=1+1", "$x_$", "prix, été"]


def texts_of(svg):
    return [node.text for node in ElementTree.parse(svg).findall(".//{*}text")]


def test_figures_draw_names_as_written(tmp_path):
    figure, (axes,) = new_figure(title=ODD[2], simulated=True)
    axes.bar(ODD, [1, 10, 100, 1000], label=ODD)
    axes.set_yscale("log")
    axes.legend()
    texts = texts_of(save_figure(figure, tmp_path, "odd"))
    assert [texts.count(name) for name in ODD] == [2, 2, 3, 2]
    assert "simulated data" in texts and not any("mathdefault" in (t or "") for t in texts)
    assert (tmp_path / "odd.png").read_bytes().startswith(b"\x89PNG")
    assert matplotlib.rcParams["svg.hashsalt"] is None


def test_drawing_leaves_pyplot_alone():
    code = "import sys, rcrank.report.depth; assert 'matplotlib.pyplot' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_csv_defuses_formulas_and_keeps_numbers(tmp_path, dtype):
    cells = [*ODD, "@a", " +a", "-2+3", "-5", None]
    frame = pd.DataFrame({"=1+1": pd.Series(cells, dtype=dtype), "delta": -0.1})
    write_csv(frame, tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(encoding="utf-8") as file:
        first, second = zip(*csv.reader(file), strict=True)
    assert first == ("'=1+1", ODD[0], "'=1+1", *ODD[2:], "'@a", "' +a", "'-2+3", "-5", "")
    assert set(second) == {"delta", "-0.1"}
    assert frame.iloc[1, 0] == "=1+1"


def test_page_escapes_everything_and_needs_no_other_file(tmp_path):
    text = " ".join(ODD) + '">'
    picture = Picture("f", new_figure(title=text)[0], text)
    section = Section(text, [text, picture, Table(pd.DataFrame({text: [f"{text}\n{text}"]}), text)])
    page = write_page(tmp_path, text, [text], [section], subtitle=text)
    tags, words, parser = {}, [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.update({tag: dict(attributes)})
    parser.handle_data = lambda data: words.append(data.strip())
    parser.feed(page.read_text(encoding="utf-8"))
    assert not {"script", "link"} & set(tags) and words.count(text) == 11
    assert tags["img"]["alt"] == text
    assert text in texts_of(io.BytesIO(b64decode(tags["img"]["src"].split(",")[1])))


def test_latex_tables_run_no_command_of_the_user(tmp_path):
    frame = pd.DataFrame({"a_b": ["\\input{x} & 5%\n−1 to 2"]})
    write_page(tmp_path, "", [], [Section("", [Table(frame, "$1")])])
    text = (tmp_path / "tables.tex").read_text(encoding="utf-8")
    assert r"\shortstack[l]{\textbackslash{}input\{x\} \& 5\% \\ \tiny $-$1 to 2}" in text
    assert r"a\_b" in text and r"\caption{\$1}" in text


@pytest.mark.parametrize("rounds", [[], [5, 10]])
def test_group_figure_says_what_distinguishes_each_group(tmp_path, rounds):
    groups = pd.DataFrame({"group": range(12), "items": 3, "rows": 9, "description": ODD * 3})
    rows = [(r, group, 1 + group / r, 1.0, 0.5) for r in rounds for group in range(12)]
    trace = pd.DataFrame(rows, columns=["round", "group", "weight", "loss", "shift"])
    figure = group_figure(trace, groups)
    texts = texts_of(save_figure(figure, tmp_path, "groups"))
    if rounds:
        assert {"Group 2 (3 items): $x_$", "2 smaller groups"} <= set(texts)
        assert figure.axes[0].lines[5].get_ydata().tolist() == [2, 1.5]
    else:
        assert "Too few rounds for an update" in texts
