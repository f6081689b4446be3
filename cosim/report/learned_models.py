"""The report's account of how far learned models can be trusted."""

from cosim.report.section import Section
from cosim.results.reading import Results


class ModelErrors:
    def render(self, results: Results) -> list[Section]:
        columns = {"one_step": "error after one step", "free_run": "error running freely", "spread": "spread"}
        table = results.table("model_errors")
        if table.empty:
            return []
        text = (
            "Root mean square errors on data that was held out of the fit, beside each output's standard deviation. "
            "A counter is judged by its gain in a step."
        )
        table = table[["model", "output", "unit", *columns]].drop_duplicates().rename(columns=columns)
        return [Section("Learned models", text, table=table.reset_index(drop=True))]
