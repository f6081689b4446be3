"""Colours, and the last touches to every Plotly figure. Figures are plain dictionaries, which are quick to make."""

import colorsys
import html
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from plotly.io.json import to_json_plotly

from cosim.report.intervals import Estimate

Plot = dict[str, Any]

_PALETTE = ("#e8830c", "#12996b", "#2f6fdb", "#c8408f", "#7a5cd6", "#0aa3c2", "#d1403a", "#8a6a3b", "#8a9a0c")
_SHOWN_AS_TEXT = {"name", "text", "hovertext", "ticktext", "labels", "categoryarray", "customdata", "x", "y"}
_COLOURED = {kind: ["line", "marker"] for kind in ("scatter", "box", "violin")}
_COLOURED |= {kind: ["marker"] for kind in ("bar", "histogram")}
SYMBOLS = ("circle", "diamond", "square", "triangle-up", "cross")
DASHES = ("solid", "dash", "dot", "dashdot")


def colour(number: int) -> str:
    if number < len(_PALETTE):
        return _PALETTE[number]
    return "#" + bytes(round(255 * part) for part in colorsys.hls_to_rgb(number * 0.382 % 1, 0.4, 0.55)).hex()


def faint(hexadecimal: str, opacity: float = 0.15) -> str:
    return "rgba({},{},{},{})".format(*bytes.fromhex(hexadecimal[1:]), opacity)


def plot(traces: list[Plot], x: str, y: str, **layout: Any) -> Plot:
    titles = {"xaxis": {"title": {"text": x}}, "yaxis": {"title": {"text": y}}}
    return {"data": traces, "layout": layout | {axis: titles[axis] | layout.get(axis, {}) for axis in titles}}


def error_bars(estimates: Sequence[Estimate]) -> Plot:
    above, below = [one.high - one.value for one in estimates], [one.value - one.low for one in estimates]
    return {"type": "data", "array": above, "arrayminus": below, "thickness": 1.2, "width": 0}


def finished(figure: Any, colours: Mapping[str, str]) -> Plot:
    """The figure as plain data, in the page's theme, with each controller's colour and with its text as text."""
    plain = json.loads(to_json_plotly(figure))
    plain["layout"].pop("template", None)
    for trace in plain["data"]:
        if trace.get("type") == "scattergl":  # WebGL needs `eval`, which the page forbids.
            trace["type"] = "scatter"
        # "ppo", or "ppo" and a remark, as in "ppo, low" or "ppo (forecast)".
        name = str(trace.get("name", ""))
        if chosen := colours.get(name) or colours.get(re.split(r"[\s,:]", name)[0]):
            for part in _COLOURED.get(trace.get("type", "scatter"), ()):
                if isinstance(trace.setdefault(part, {}).get("color", ""), str):
                    trace[part]["color"] = chosen
    return _escaped(plain)


def _escaped(value: Any, shown: bool = False) -> Any:
    """Plotly reads tags and links in its labels."""
    if isinstance(value, dict):
        return {key: _escaped(item, key in _SHOWN_AS_TEXT) for key, item in value.items()}
    if isinstance(value, list):
        return [_escaped(item, shown) for item in value]
    return html.escape(value, quote=False) if shown and isinstance(value, str) else value
