"""However a table was saved, it reads as the clean file does or is refused with its place and a cure."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cosim.base.errors import InputError
from cosim.data import read_table, sheet
from cosim.data.plain import read_plain

CLEAN = "time,power,flow\n0,1200.5,-0.25\n900,15000,2\n2700,3,0.125\n"
UNTIDY = {
    "clean": CLEAN,
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "padding": CLEAN.replace(",", " , "),
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows": CLEAN.replace("\n", "\r\n"),
    "no last newline": CLEAN.strip(),
    "titles": "Site report, building 7\nExported 2024-01-31\n\n" + CLEAN,
    "Latin-1 title": ("Büro Süd\n" + CLEAN).encode("latin-1"),
    "comments": "# by hand\n" + CLEAN.replace("900", "# lunch, 12:00\n900"),
    "commented header": "# " + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "trailing commas": CLEAN.replace("\n", ",,\n"),
    "trailing commas on the header": CLEAN.replace("\n", ",,\n", 1),
    "trailing commas on one row": CLEAN.replace(",2\n", ",2,\n"),
    "upper case": CLEAN.upper(),
    "unsorted": "time,power,flow\n900,15000,2\n2700,3,0.125\n0,1200.5,-0.25\n",
    "repeated row and header": CLEAN + "time,power,flow\n2700,3,0.125\n",
    "total row": CLEAN + "Total,16203.5,1.875\n",
    "units row": CLEAN.replace("\n", "\ns,W,kg/s\n", 1),
    "thousands": CLEAN.replace("1200.5", '"1,200.5"').replace("15000", '"15,000"'),
    "accounting": CLEAN.replace("1200.5", "$1200.50").replace("-0.25", "($0.25)"),
    "minutes": "Time [min],power,flow\n0,1200.5,-0.25\n15,15000,2\n45,3,0.125\n",
    "Modelica": "#1\n# time, power, flow\ndouble a(3,3)\n0\t1200.5 -0.25\n900, 15000, 2 # noon\n2700 3 0.125\n",
}


@pytest.mark.parametrize("form", UNTIDY)
def test_untidy_files_read_as_the_clean_one(read, form):
    table = read(UNTIDY[form], ["flow", "power"])
    assert table.names == ("flow", "power")
    assert table.times.tolist() == [0, 900, 2700]
    assert table.values.tolist() == [[-0.25, 1200.5], [2, 15000], [0.125, 3]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows of data"),
        ("time,power\n", "no rows of data"),
        (CLEAN.encode("utf-16"), "Save it as 'CSV UTF-8'"),
        (CLEAN.replace("power", "powr"), "no column 'power'. Did you mean 'powr'"),
        (CLEAN.replace("flow", "power"), "2 columns named 'power'"),
        (CLEAN.replace("time", "when"), "no column of times"),
        (CLEAN.replace("15000", "#DIV/0!"), "line 3, column 'power': '#DIV/0!' is not a number"),
        (CLEAN.replace("15000", "inf"), "line 3.*not a finite number"),
        (CLEAN.replace("15000", "15,5"), "line 3 has more cells than the header"),
        (CLEAN.replace("15000", '"15'), "quotation mark"),
        (CLEAN.replace("2700", "900"), "line 4.*differs from line 3"),
        (CLEAN.replace("900", ""), "line 3.*is not a time"),
        ('time,power\n0,"1,200"\n900,950\n', "line 2.*two ways. Set decimal"),
        ("time;power\n0;950\n900;1.200\n", "line 3.*two ways. Set decimal"),
        ("#1\ndouble a(3,2)\n0 1\n1 2\n", "declares 3 rows and has 2"),
        ("#1\ndouble a(1,2)\n0 1\ndouble b(1,2)\n0 2\n", "Set table to one of a, b"),
    ],
)
def test_refusals_name_the_place_and_the_cure(read, text, message):
    with pytest.raises(InputError, match=f"log.csv.*{message}"):
        read(text, ["power"])


def test_options_settle_what_is_ambiguous(read):
    assert read("time;power\n0;950\n900;1.200\n", decimal=",").column("power").tolist() == [950, 1200]
    assert read("#1\ndouble a(1,2)\n0 1\ndouble b(1,2)\n0 2\n", table="b").values.tolist() == [[2]]
    assert read(CLEAN.replace("time", "when"), time_column="when").times.tolist() == [0, 900, 2700]


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv cannot be read"):
        read_table(tmp_path / "absent.csv")


@pytest.mark.parametrize("delimiter", ",;")
def test_array_elements_and_booleans(read, delimiter):
    text = "time,airflow[1],airflow[2],on\n0,1,2,true\n60,3,4,FALSE\n".replace(",", delimiter)
    table = read(text, to_units={"airflow[2]": "kg/s", "absent": "W"}, max_gap="off")
    assert (table.names, table.units) == (("airflow[1]", "airflow[2]", "on"), ("", "kg/s", ""))
    assert table.values.tolist() == [[1, 2, 1], [3, 4, 0]]


def test_an_element_of_a_matrix_needs_no_quotes(read):
    assert read("time,a[1,2],b\n0,1,2\n", ["b", "a[1,2]"]).values.tolist() == [[2, 1]]


def test_two_rows_at_one_time_write_a_step(read):
    table = read("time,u\n0,1\n60,1\n60,5\n120,5\n")
    assert (table.times.tolist(), table.column("u").tolist()) == ([0, 60, 120], [1, 5, 5])


def test_missing_cells_hold_the_value_before(read):
    assert read("time,u,v\n0,1,7\n1,,7\n2,#N/A,7\n3,4,7\n").column("u").tolist() == [1, 1, 1, 4]


@pytest.mark.parametrize(("limit", "value"), [("BYTES", 20), ("COLUMNS", 2), ("CELLS", 8), ("LINE", 10)])
def test_limits(read, monkeypatch, limit, value):
    monkeypatch.setattr(sheet, f"MAX_{limit}", value)
    with pytest.raises(InputError, match=" over "):
        read(UNTIDY["tabs"])


def test_a_plain_file_is_read_without_heavy_libraries(tmp_path):
    (tmp_path / "in.csv").write_text("time,airflow[1],on\n0,1.5,true\n900,2,false\n")
    script = (
        "import sys; from cosim.data import read_table; from cosim.base.units import conversion\n"
        "read_table('in.csv', to_units={'airflow[1]': 'kg/s'}, max_gap='off')\n"
        "conversion('K', 'K'); conversion('', 'K')\n"
        "print({'pandas', 'pyarrow', 'pint', 'pvlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "set()\n"


ROWS = st.lists(st.tuples(st.integers(1, 10**6), st.floats(-1e9, 1e9), st.booleans()), min_size=1, max_size=20)


@given(rows=ROWS)
def test_the_short_cut_agrees_with_the_full_reader(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "plain.csv"
    times = np.cumsum([row[0] for row in rows]) - rows[0][0]
    path.write_text("time,u[1],on\n" + "".join(f"{t},{u},{on}\n" for t, (_, u, on) in zip(times, rows, strict=True)))
    short = read_plain(path, None, {"U[1]": "W"})
    full = read_table(path, time_column="time", to_units={"U[1]": "W"}, max_gap="off")
    assert (short.names, short.units) == (full.names, full.units)
    assert short.times.tolist() == full.times.tolist() == times.tolist()
    assert short.values.tolist() == full.values.tolist() == [[u, on] for _, u, on in rows]


@given(
    rows=st.dictionaries(st.integers(0, 10**6), st.floats(-1e6, 1e6).map(lambda x: round(x, 2)), min_size=1),
    marks=st.sampled_from([",.", ";,", ";.", "\t.", "\t,", "|."]),
    title=st.sampled_from(["", "\ufeff", "Trend log\n\n", "# note\n"]),
    ending=st.sampled_from(["\n", "\r\n", "\n\n", "{0}\n"]),
    quote=st.sampled_from(["", '"']),
)
def test_any_mix_of_habits_keeps_the_numbers(read, rows, marks, title, ending, quote):
    lines = [("Time", "Load"), *((str(time), str(value).replace(".", marks[1])) for time, value in rows.items())]
    text = "".join(marks[0].join(quote + cell + quote for cell in line) + ending.format(marks[0]) for line in lines)
    table = read(title + text, ["load"], max_gap="off")
    assert list(zip(table.times, table.column("load"), strict=True)) == sorted(rows.items())


DATED = "date,time,T [degF]\n13/01/2024,23:30,68\n14/01/2024,00:00,69.5\n14/01/2024,00:30,70\n"


@settings(max_examples=150)
@given(text=st.sampled_from([CLEAN, DATED]), start=st.integers(0, 80), cut=st.integers(0, 20), data=st.data())
def test_a_damaged_file_gives_a_sound_table_or_one_message(read, text, start, cut, data):
    damage = data.draw(st.text('019,;.:/-"\n#e T[', max_size=6))
    try:
        table = read(text[:start] + damage + text[start + cut :])
    except InputError as error:
        assert "log.csv" in str(error)
    else:
        assert np.isfinite(table.values).all() and (np.diff(table.times) > 0).all()
