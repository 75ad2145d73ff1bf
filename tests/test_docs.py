import ast
import re
import runpy
import tomllib

import pytest
import yaml
from studies import CHECKOUT, PAGES

from boldcast import __version__
from boldcast.models.registry import MODELS, settings_of
from boldcast.study import paths
from boldcast.study.loading import load_study
from boldcast.study.schema import Study


def test_the_study_files_page_is_current():
    generator = runpy.run_path(CHECKOUT / "docs/generate.py")
    assert generator["PAGE"].read_text() == generator["page"]()


def test_links_lead_somewhere_and_every_model_is_described():
    for page in PAGES:
        for link in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), (page, link)
    text = "".join(page.read_text() for page in PAGES if page.name != "study-file.md")
    assert [name for name in MODELS if f"`{name}`" not in text] == []


def test_yaml_examples_follow_the_schema():
    rest = {"scans": {"source": "bids", "path": "a"}, "clinical": "t.tsv"}
    examples = [
        block
        for page in PAGES
        for block in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S)
    ]
    assert len([Study(**(rest | yaml.safe_load(block))) for block in examples]) > 5


def test_the_equating_example_runs():
    exec(re.search(r"```python\n(.*?)```", (CHECKOUT / "docs/benefit.md").read_text(), re.S)[1])


@pytest.mark.parametrize("file", sorted(CHECKOUT.glob("config/*.yaml")), ids=lambda file: file.name)
def test_the_papers_study_files_load(file):
    assert [settings_of(choice) for choice in load_study(file).models]


def test_conda_files_pin_the_tested_versions():
    tested = set((CHECKOUT / "envs/constraints.txt").read_text().split())
    for name in ("imaging", "training"):
        dependencies = yaml.safe_load((CHECKOUT / f"envs/{name}.yaml").read_text())["dependencies"]
        assert dependencies[0] == "python=" + (CHECKOUT / ".python-version").read_text().strip()
        assert set(dependencies[-1]["pip"]) <= tested


def test_the_picture_of_the_dag_has_every_rule_of_a_raw_study():
    files = [file for file in CHECKOUT.glob("workflow/rules/*.smk") if file.stem != "targets"]
    rules = {rule for file in files for rule in re.findall(r"^rule (\w+)", file.read_text(), re.M)}
    drawn = set(re.findall(r">(\w+)</text>", (CHECKOUT / "docs/dag.svg").read_text()))
    assert drawn == rules - {"extract_fmriprep"}


def test_the_citation_and_the_changelog_are_of_this_version():
    assert yaml.safe_load((CHECKOUT / "CITATION.cff").read_text())["version"] == __version__
    assert f"## {__version__}\n" in (CHECKOUT / "CHANGELOG.md").read_text()


def test_every_citation_in_the_source_has_its_reference():
    known = tomllib.loads(paths.REFERENCES.read_text())
    for module in ("report/methods.py", "atlases/catalogue.py"):
        tree = ast.parse((CHECKOUT / "src/boldcast" / module).read_text())
        texts = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]
        cited = re.findall(r"[A-Z]\w+(?: et al\.| and \w+)?, \d{4}", " ".join(map(str, texts)))
        assert cited and set(cited) <= set(known)
