import base64
import re
import shutil

import pytest
from studies import boldcast, series_study

MARKUP, FORMULA = "<img src=x onerror=document.title=1> $x$", "=SUM(1,2)"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    names = [MARKUP, FORMULA, "Zoë's {x}", *(f"sub-{at}" for at in range(33))]
    models = [{"name": "nethgl", "epochs": 2, "permutations": 100}]
    models.append({"name": "stack", "members": [], "folds": 3, "trees": 10})
    models.append({"name": "nethgl-no-messages", "epochs": 2})
    settings = {"title": "<b>Trial</b>", "models": models, "exclude": {"sub-3": MARKUP}}
    study = series_study(tmp_path_factory.mktemp("report"), names, **settings)
    boldcast("run", study)
    return study.parent / "results/report.html"


def test_the_page_says_what_ran_and_holds_all_that_it_needs(report):
    page = report.read_text()
    assert "Of 36 scans, 35 were included" in page and "Excluded: excluded by hand" in page
    assert "Ablations, against the full model" in page
    assert "made elsewhere" in page and "Friston" not in page and "simulated" not in page
    assert all(
        link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)', page)
    )


@pytest.mark.parametrize("table", ["scans", "patients"])
def test_a_formula_stays_text_in_a_download(report, table):
    (encoded,) = re.findall(
        rf'download="{table}.csv" href="data:text/csv;base64,([^"]*)', report.read_text()
    )
    assert f'"\'{FORMULA}"' in base64.b64decode(encoded).decode()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_browser(report):
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page, problems = browser.new_page(viewport={"width": 1280, "height": 800}), []
        for event in ("console", "pageerror"):
            page.on(event, lambda message: problems.append(message))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r.url))
        page.goto(report.as_uri())
        assert page.title() == "<b>Trial</b>"
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        table = page.locator("section", has=page.get_by_role("heading", name="Each scan")).locator(
            "table"
        )
        table.get_by_role("button", name="Scan", exact=True).click()
        names = table.locator("td:first-child").all_inner_texts()
        assert MARKUP in names and names.index("sub-9") + 1 == names.index("sub-10")
        page.get_by_text("Each held-out patient").click()
        assert page.locator("details[open] td", has_text=MARKUP).first.is_visible()
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 720, "height": 1000})
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert not problems
