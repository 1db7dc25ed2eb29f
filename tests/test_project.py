"""The tree's own rules: imports run one way, the docs are true, and deployment stays on loopback."""

import ast
import re
import shlex
import tomllib

import pytest
import yaml

import tandem
from tests.support.generated import generated_files
from tests.support.site import EXAMPLE, ROOT

# Each may import only from those after it.
LAYERS = [
    "cli",
    "demo",
    "batch",
    "streaming",
    "services",
    "serving",
    "spark",
    "plugins",
    "ranking",
    "model",
    "store",
    "sources",
    "measuring",
    "catalogue",
    "content",
    "cooccurrence",
    "numeric",
    "security",
    "settings",
    "schemas",
    "cache",
    "once",
    "retries",
    "errors",
]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def imports_by_layer():
    for layer in LAYERS:
        for file in [
            *ROOT.glob(f"{layer}/**/*.py"),
            *ROOT.glob(f"tandem/{layer}/**/*.py"),
            *ROOT.glob(f"tandem/{layer}.py"),
        ]:
            for node in ast.walk(ast.parse(file.read_text())):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    yield from (
                        (layer, file, f"{getattr(node, 'module', '')}.{each.name}".lstrip(".").split("."))
                        for each in node.names
                    )


def test_imports_run_one_way():
    assert [
        (file.name, name)
        for layer, file, name in imports_by_layer()
        if name[0] == "tandem" and LAYERS.index(name[1]) < LAYERS.index(layer)
    ] == []


def test_only_the_spark_package_and_the_jobs_know_of_spark():
    assert {layer for layer, _, name in imports_by_layer() if name[0] == "pyspark"} == {"batch", "streaming", "spark"}


def test_only_one_module_reaches_into_the_private_parts_of_spark():
    private = re.compile(r"\._(jvm|jsc|jdf|jsparkSession|gateway|instantiatedSession)\b")
    files = {file for _, file, _ in imports_by_layer()}
    assert [file.name for file in files if private.search(file.read_text())] == ["internals.py"]


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {file.parent.relative_to(ROOT).parts for _, file, _ in imports_by_layer()}
    assert {".".join(parts if parts[0] == "tandem" else ("tandem", *parts)) for parts in folders} <= set(listed)


def test_the_public_api_is_what_the_docs_name():
    page = (ROOT / "docs" / "api.md").read_text()
    assert all(getattr(tandem, name) and f"`{name}" in page for name in tandem.__all__)


def test_generated_files_are_current():
    assert [file.name for file, text in generated_files().items() if file.read_text() != text] == [], "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_no_table_is_empty(page):
    text = page.read_text()
    assert [link for link in re.findall(r"\]\((?!http|#)([^)#]+)", text) if not (page.parent / link).exists()] == []
    assert not re.search(r"<!-- \w+ -->\n<!-- /", text)


def test_the_walk_through_shows_what_the_command_writes(site, tmp_path, monkeypatch):
    page = (ROOT / "docs" / "worked-example.md").read_text()
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs" / EXAMPLE.name).write_bytes(EXAMPLE.read_bytes())
    monkeypatch.chdir(tmp_path)
    command = re.search(r"^tandem (.*?)\n```", page, re.MULTILINE | re.DOTALL)[1].replace("\\\n", "")
    assert site.cli(*shlex.split(command)).status == 0
    shown = dict(re.findall(r"^## `(\S+)`\n.*?```\n(.*?)```", page, re.MULTILINE | re.DOTALL))
    written = [tmp_path / "output" / "part-r-00000", *(tmp_path / "stages").iterdir()]
    assert shown == {str(file.relative_to(tmp_path)): file.read_text() for file in written if file.read_text()}
    for row in (
        "105 {3:4.5,5:3.5}",
        "103 {104:3.0,105:1.0,106:2.0}",
        "106 4:4.0",
        "107 {101:1.0,104:1.0,105:1.0,107:NaN} [3] [5.0]",
    ):
        assert f"{row}\n" in "".join(shown.values())


def test_compose_pins_its_images_checks_health_keeps_data_and_publishes_on_loopback():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    assert services.keys() == {"kafka", "hbase", "metastore", "tandem"}
    for service in services.values():
        assert re.search(r":\d+\.\d+\.\d+$", service["image"]) and service["healthcheck"] and service["volumes"]
        assert all(port.startswith("127.0.0.1:") for port in service["ports"])
