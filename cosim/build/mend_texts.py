"""Mends a generated *_FMU.c, in which omc writes the start values of strings escaped for XML and not for C.

It runs as a script just before that file is compiled. The *_init_fmu.c beside it has the same values, escaped rightly.
"""

import re
import sys
from pathlib import Path

_START = re.compile(rb'(modelData->string\w+\[\d+\]\.attribute\.start = mmc_mk_scon)(_persist|)\((".*")\);')


def main(source: Path) -> None:
    model = source.with_name(source.name.removesuffix("_FMU.c") + "_init_fmu.c")
    texts = {assignment: text for assignment, _, text in _START.findall(model.read_bytes())}
    mended = _START.sub(lambda old: b"%s%s(%s);" % (old[1], old[2], texts.get(old[1], old[3])), source.read_bytes())
    source.write_bytes(mended)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
