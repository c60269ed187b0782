import re
import sys

import pytest

from support.processes import ROOT, execute

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_configuration_page_is_current():
    generated = execute(sys.executable, ROOT / "scripts/configuration_page.py").stdout
    assert (ROOT / "docs/configuration.md").read_text() == generated, "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
