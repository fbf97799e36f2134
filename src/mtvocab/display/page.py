"""The report's page. The template escapes every value but our own tables and pictures."""

from importlib.resources import files
from typing import Any


def render_report(**values: Any) -> str:
    import jinja2

    template = files(__package__).joinpath("report.html").read_text("utf-8")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    return environment.from_string(template).render(values) + "\n"
